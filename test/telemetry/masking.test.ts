import { z } from 'zod';
import { agentTool, defineAgent, defineTool, type Model, ToolError } from '../../src';
import { sensitiveFields } from '../../src/agents/sensitive';
import { maskedLine, maskText } from '../../src/mask';
import { call, reply, scriptedModel, testRunner } from '../../src/testing';

const secret = () => z.string().meta({ sensitive: true });

test.each([
  ['write to ana.b+shop@mail.example.co.uk today', 'write to [email] today'],
  ['?to=ana%40example.com&x=1', '?to=[email]&x=1'],
  ['4242 4242 4242 4242, 3782-822463-10005 or 5555555555554444.', '[card], [card] or [card].'],
  ['+44 20 7946 0958, (415) 555-0123, 1-415-555-0123', '[phone], [phone], [phone]'],
  ['"call\\n415-555-0123"', '"call\\n[phone]"'],
  ['{"phone":"4155550123","id":7}', '{"phone":"[masked]","id":7}'],
  ['{"dbPassword":"a \\"b\\" c","id":7}', '{"dbPassword":"[masked]","id":7}'],
  ['{"credentials":{"user":"u","pin":"1234"}}', '{"credentials":[masked]}'],
  ['postgres://app:hunter2@db/shop', 'postgres://app:[secret]@db/shop'],
  ['sent Bearer abc123def456 and sk-proj-abcdefgh1234', 'sent Bearer [secret] and [secret]'],
  ['Authorization: Basic dXNlcjpwYXNz', 'Authorization: [masked]'],
])('masks %s', (text, masked) => expect(maskText(text)).toBe(masked));

test.each([
  'order 1042, ORD-415-555-0123, 302-1234567-1234568, ch_4242424242424242',
  '550e8400-e29b-41d4-a716-446655440000 and 00000000-4242-4242-4242-424242424242',
  '2027-01-02T14:55:46.123Z, 1798901746123, 20270102145546, ISBN 9780306406157',
  'zod@4.6.7 at 192.168.100.1000, +12.3456789, 0.4242424242424242',
  'the Basic subscription, task-12345678, {"maxTokens":500}',
])('leaves ordinary text alone: %s', (text) => expect(maskText(text)).toBe(text));

test('a short known value is masked only where it stands alone', () => {
  expect(maskText('pin 1042, order A1042 and 310425', { values: ['1042'] })).toBe(
    'pin [masked], order A1042 and 310425',
  );
});

test('no cut lets part of a value through, wherever it falls', () => {
  const long = `Zq${'7x'.repeat(700)}`;
  for (let at = 0; at < 700; at += 7) {
    const text = `token=${'t'.repeat(at)}x ana.quill@example.com ${long} end`;
    expect(maskedLine(text, 120, { values: [long.slice(0, 1001)] })).not.toMatch(/ana|Zq|7x|tt/);
  }
});

test('megabytes that almost match are masked without backtracking for ever', () => {
  for (const unit of ['a', 'a@', '1 ', '+1', 'token="\\', 'token=[', '://a:', 'Bearer ', 'a@b.']) {
    expect(maskText(`${unit.repeat(300_000 / unit.length)}${' '.repeat(5000)}ana@example.com`)).toMatch(/\[email\]$/);
  }
});

test('a mark is found through wrappers, transforms, references and recursion', () => {
  const tree = z.object({
    leaf: secret(),
    get next() {
      return tree.optional();
    },
  });
  const schema = z.object({
    plain: z.string().describe('x'),
    optional: secret().optional().nullable().default('x'),
    checked: secret().min(3).refine(Boolean).describe('A pin'),
    piped: z.string().transform(Number).meta({ sensitive: true }),
    named: z.string().meta({ id: 'Pin', sensitive: true }),
    map: z.record(z.string(), secret()),
    pair: z.tuple([z.number(), secret()]),
    lazy: z.lazy(secret),
    either: z.union([z.object({ deep: z.array(secret()) }), tree]),
  });
  expect([...sensitiveFields(schema)].join(' ')).toBe('optional checked piped named map pair lazy deep leaf');
});

describe('in a run', () => {
  const VALUES = /TAX-77|MEMBER-31|IBAN|EDITED|BADGE|ana@|RESULT-5|ENV-VALUE/;
  const everything = 'TAX-77 MEMBER-31 IBAN "9" ana@example.com ENV-VALUE-1';
  const boom = (more = '') => {
    throw new Error(`Cannot do ${everything} ${more}`);
  };

  async function run(script, { model = scriptedModel(script) as Model, edit = undefined as unknown, ...options } = {}) {
    const logs: object[] = [];
    const keep = (fields: object) => void logs.push(fields);
    const tool = (effect, input, more) => defineTool({ description: 'A tool', effect, input, ...more });
    const tools = {
      pay: tool('write', z.object({ iban: secret(), note: z.string().optional() }), {
        needsApproval: () => boom(),
        run: (input) => input,
      }),
      echo: tool('read', z.object({ text: z.string() }), { run: ({ text }) => `${text} {"iban":"RESULT-5"}` }),
      refuse: tool('read', z.object({}), { run: () => Promise.reject(new ToolError(everything)) }),
      crash: tool('read', z.object({}), { run: () => boom(), retries: 1 }),
      picky: tool('read', z.object({ badge: secret().refine(() => false, { error: (at) => `no ${at.input}` }) }), {
        run: () => 'never',
      }),
    };
    const agents = {
      lead: defineAgent({
        model,
        input: z.object({ taxId: secret() }),
        context: z.object({ member: secret() }),
        instructions: 'Lead.',
        tools: { ...tools, helper: agentTool('helper', { description: 'Helps' }) },
        onWaiting: () => boom(),
        ...options,
      }),
      helper: defineAgent({ model, instructions: 'Help.', tools }),
    };
    process.env.SHOP_API_KEY = 'ENV-VALUE-1';
    const runner = testRunner(agents, { logger: { debug: keep, info: keep, warn: keep, error: keep } });
    const asked: any[] = [];
    const start = (more = {}) =>
      runner.run(
        'lead',
        { taxId: 'TAX-77' },
        {
          context: { member: 'MEMBER-31' },
          decide: (request) => (asked.push(request), { decision: 'approve', input: edit }),
          ...more,
        },
      );
    const result = await start().finally(() => delete process.env.SHOP_API_KEY);
    const shown = JSON.stringify([result.events, result.trace, logs, asked.map((at) => [at.summary, at.reason])]);
    return { result, shown, asked, logs, start };
  }
  const pay = call('pay', { iban: 'IBAN "9"', note: 'for TAX-77' });
  const echo = reply(call('echo', { text: everything }), { text: `Checking ${everything}` });

  test('input, context and earlier arguments stay masked in later calls, results, errors and sub-agents', async () => {
    const { result, shown, asked, logs } = await run(
      [[call('echo', { text: 'first IBAN "9"' }), pay], echo, call('refuse'), call('crash')]
        .concat([call('helper', { task: everything }), echo, 'Helped.'] as never)
        .concat(['Done.'] as never),
      { verify: () => boom() },
    );
    expect(result).toMatchObject({ reason: 'unverified', effects: [{ input: { iban: 'IBAN "9"' } }] });
    expect(asked[0].input).toEqual({ iban: 'IBAN "9"', note: 'for TAX-77' });
    expect(logs.filter((line: any) => line.error?.includes('Cannot do [masked]'))).toHaveLength(7);
    expect(shown).toContain('Checking [masked] [masked] [masked] [email] [masked]');
    expect(shown).not.toMatch(VALUES);
  });

  test('a plan is masked in events and whole in the result', async () => {
    const model = scriptedModel([
      call('set_plan', { goal: 'Mail ana@example.com', steps: ['File TAX-77'], done_when: 'Filed' }),
      call('update_plan', { step: 1, status: 'done', summary: 'For MEMBER-31' }),
      'Done.',
    ]);
    const { result, shown } = await run([], { model, plan: true });
    expect(result.events.findLast((event) => event.type === 'plan_changed')).toMatchObject({
      plan: { goal: 'Mail [email]', steps: [{ title: 'File [masked]', status: 'done', summary: 'For [masked]' }] },
    });
    expect(result.plan).toMatchObject({ goal: 'Mail ana@example.com', steps: [{ title: 'File TAX-77' }] });
    expect(shown).not.toMatch(VALUES);
  });

  test('refused arguments, invented tool names and edited arguments are masked', async () => {
    const { shown } = await run(
      [call('picky', { badge: 'BADGE-1' }), call('ana@example.com'), pay, call('echo', { text: 'EDITED-2' }), 'Done.'],
      { edit: { iban: 'EDITED-2', note: 'for TAX-77' } },
    );
    expect(shown).toContain('no [masked]');
    expect(shown).not.toMatch(VALUES);
  });

  test("a provider's error that quotes the request is masked", async () => {
    const generate = async () => ({ kind: 'fault', fault: 'unavailable', message: 'Bad: TAX-77', billed: false });
    const { shown } = await run([], { model: { ...scriptedModel([]), generate } as Model });
    expect(shown).toContain('Bad: [masked]');
    expect(shown).not.toMatch(VALUES);
  });

  test('a follow-up masks what the earlier run learned', async () => {
    const { result, start } = await run([pay, 'Paid.', call('echo', { text: 'was IBAN "9"' }), 'Yes.']);
    expect((await start({ after: result.id })).trace[0]).toBe('1. echo {"text":"was [masked]"} → done');
  });

  test('one call may carry more values than a run remembers', async () => {
    const ibans = Array.from({ length: 300 }, (_, index) => `IBAN-${index}`);
    const input = z.object({ ibans: z.array(secret()) });
    const check = defineTool({ description: 'Check', input, effect: 'read', run: (given) => given.ibans.join() });
    const { shown } = await run([reply(call('check', { ibans }), { text: 'From IBAN-0' }), 'Done.'], {
      tools: { check },
    });
    expect(shown).toContain('"preview":"[masked],[masked]');
    expect(shown).not.toMatch(VALUES);
  });

  test('a text input cannot be marked, since the client that quotes it has no schema', () => {
    const agent = defineAgent({ model: scriptedModel([]), instructions: 'x', input: secret() });
    expect(() => testRunner({ agent })).toThrow(/input: can be sensitive only as a field/);
  });
});
