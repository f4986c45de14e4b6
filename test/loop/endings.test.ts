import { z } from 'zod';
import { critic } from '../../src';
import { answer, aside, call, fault, reply, scriptedModel, testRunner } from '../../src/testing';
import { agentWith, read, runInProcess, textIn, write } from '../support/tools';

const account = { bestGuess: 'Probably order 7', missing: ['the order id'], nextStep: 'Ask the customer' };
const get = () => read(({ id }) => `item ${id}: ${'lorem ipsum '.repeat(100)}`);
const forever = ({ index, toolChoice }) => (toolChoice === 'none' ? undefined : call('get', { id: index }));

describe('budgets', () => {
  const amountOf = (usage, limit) => (limit === 'tokens' ? usage.inputTokens + usage.outputTokens : usage[limit]);
  const greedy = (request) =>
    reply(call('get', { id: request.index }), { usage: { outputTokens: Math.min(700, request.maxOutputTokens) } });

  test.each([
    ['tokens', 9000],
    ['inputTokens', 9000],
    ['outputTokens', 3000],
    ['usd', 0.02],
    ['steps', 10],
  ])('%s is used up but not passed, and the model is told of it', async (limit, amount) => {
    const { result, requests } = await runInProcess(greedy, { get: get() }, { budget: { [limit]: amount } });
    expect(result).toMatchObject({ status: 'incomplete', reason: 'budget', limit });
    expect(amountOf(result.usage, limit)).toBeLessThanOrEqual(amount);
    expect(amountOf(result.usage, limit)).toBeGreaterThan(amount / 2);
    expect(textIn(requests.at(-1))).toContain(`${limit} budget allows no step after this one`);
  });

  test("the last call's report becomes the result", async () => {
    const script = (request) =>
      /no step after/.test(textIn(request)) ? call('report_incomplete', account) : forever(request);
    const { result } = await runInProcess(script, { get: get() }, { budget: { tokens: 6000 } });
    expect(result).toMatchObject({
      reason: 'budget',
      limit: 'tokens',
      bestGuess: account.bestGuess,
      nextStep: account.nextStep,
    });
  });

  test('a request that does not fit is never sent', async () => {
    const { result, requests } = await runInProcess([], {}, { budget: { tokens: 1000 } }, {}, 'word '.repeat(2000));
    expect([result.limit, requests.length]).toEqual(['tokens', 0]);
  });

  test('a provider that counts more tokens than we would is believed', async () => {
    const script = ({ index }) => reply(call('get', { id: index }), { usage: { inputTokens: 40_000 } });
    const { result } = await runInProcess(script, { get: get() }, { budget: { tokens: 100_000 } });
    expect(result).toMatchObject({ limit: 'tokens', usage: { inputTokens: 80_000 } });
  });

  test('cached tokens are priced as such', async () => {
    const usage = { inputTokens: 1000, cachedTokens: 800, outputTokens: 10 };
    const model = scriptedModel([reply('Hi', { usage })], { price: { input: 10, cachedInput: 1, output: 100 } });
    const result = await testRunner(agentWith({})(model)).run('agent', 'Go');
    expect(result.usage).toMatchObject({ ...usage, usd: expect.closeTo((200 * 10 + 800 + 10 * 100) / 1e6, 9) });
  });

  test("a start's budget overrides the agent's field by field, and Infinity lifts a limit", async () => {
    const { result } = await runInProcess(
      forever,
      { get: read(({ id }) => id) },
      { budget: { steps: 2, toolCalls: 30 } },
      { budget: { steps: Infinity } },
    );
    expect(result).toMatchObject({ limit: 'toolCalls', usage: { toolCalls: 30 } });
  });

  test('time interrupts a model call and a read, but not a write', async () => {
    const budget = { time: 150 };
    const hang = (_, { signal }) => new Promise((resolve) => setTimeout(() => resolve(signal.aborted), 300));
    for (const script of [[reply('Late', { delayMs: Infinity })], [call('get')]]) {
      expect((await runInProcess(script, { get: read(() => new Promise(() => {})) }, { budget })).result).toMatchObject(
        { limit: 'time', usage: { retries: 0 } },
      );
    }
    const { result } = await runInProcess([call('pay')], { pay: write(hang) }, { budget });
    expect(result).toMatchObject({
      limit: 'time',
      effects: [{ outcome: 'done' }],
      bestGuess: expect.stringContaining('false'),
    });
  });

  test('retries are one budget for the model, tools and answers', async () => {
    const broken = read(() => Promise.reject(new Error('reset')));
    const { result } = await runInProcess(
      [fault(500), fault('empty'), call('broken'), fault(500)],
      { broken },
      { budget: { retries: 3 } },
    );
    expect(result).toMatchObject({ reason: 'model_unavailable', usage: { retries: 3 } });
    expect(broken.runs).toHaveLength(2);
  });
});

describe('stopping short', () => {
  const stuck = (closing) => (request) => (request.toolChoice === 'none' ? closing : call('get'));

  test('the model can stop by itself, and what follows its report is not run', async () => {
    const pay = write();
    const { result } = await runInProcess([[call('report_incomplete', account), call('pay')]], { pay });
    expect(result).toMatchObject({ status: 'incomplete', reason: 'needs_input', ...account });
    expect(pay.runs).toEqual([]);
  });

  test('the closing call gives the account, after our own cause', async () => {
    const { result } = await runInProcess(stuck(answer(account)), { get: get() });
    expect(result).toMatchObject({ ...account, missing: [expect.stringContaining('nothing new'), 'the order id'] });
  });

  test('when the closing call fails, the account is built from the trace', async () => {
    const { result } = await runInProcess(stuck(fault(500)), { get: get() });
    expect(result).toMatchObject({
      reason: 'no_progress',
      bestGuess: expect.stringContaining('lorem'),
      nextStep: expect.any(String),
    });
  });

  test('long lists are cut to their tail, with totals', async () => {
    const script = ({ index }) => (index < 130 ? call('pay', { index }) : 'Done.');
    const { result } = await runInProcess(script, { pay: write() }, { budget: { steps: 200, tokens: Infinity } });
    expect(result).toMatchObject({ status: 'ok', totals: { effects: 130, trace: 131 } });
    expect([result.effects.length, result.trace.length, result.effects.at(-1).input]).toEqual([
      100,
      50,
      { index: 129 },
    ]);
  });

  test.each([
    ['model_refused', [fault('refusal')], {}, 'Go'],
    ['model_error', [fault('invalid')], {}, 'Go'],
    ['invalid_input', [], { input: z.object({ orderId: z.string() }) }, 'Go'],
    ['invalid_input', [], { context: z.object({ userId: z.string() }) }, 'Go'],
    ['invalid_input', [], {}, ' '],
    ['invalid_input', [], {}, 'x'.repeat(1_000_001)],
  ])('failed: %s (%#)', async (reason, script, options, goal) => {
    expect((await runInProcess(script, {}, options, {}, goal)).result).toMatchObject({
      status: 'failed',
      reason,
      message: expect.any(String),
    });
  });
});

describe('answers', () => {
  test.each([
    [z.object({ total: z.number() }), '```json\n{"total": 3}\n```', { total: 3 }],
    [z.array(z.number()), '{"value": [1, 2]}', [1, 2]],
    [
      z.object({ day: z.string().transform((day) => new Date(day)) }),
      '{"day": "2027-01-02"}',
      { day: '2027-01-02T00:00:00.000Z' },
    ],
  ])('one that misses the schema goes back, naming the problem (%#)', async (output, text, expected) => {
    const { result, requests } = await runInProcess(['Three.', text], {}, { output });
    expect(textIn(requests[1])).toContain('does not fit the output schema');
    expect(result).toMatchObject({ status: 'ok', output: expected, usage: { retries: 1 } });
  });

  test('verify gets the answer and the run; its objection goes back, and twice over escalates', async () => {
    const verify = jest.fn((text) => text === 'Right' || `${text} fails 2 tests`);
    const escalateTo = scriptedModel(['Right']);
    const { result, requests } = await runInProcess(
      [call('pay'), 'Wrong', 'Worse'],
      { pay: write() },
      { verify, escalateTo },
      { context: { user: 7 } },
    );
    expect(verify.mock.calls[0]).toMatchObject([
      'Wrong',
      { input: 'Go', context: { user: 7 }, effects: [{ tool: 'pay' }] },
    ]);
    expect(textIn(requests[2])).toContain('Wrong fails 2 tests');
    expect(result).toMatchObject({ status: 'ok', output: 'Right', usage: { retries: 2 } });
  });

  test.each([
    ['keeps failing', () => false],
    ['throws', () => Promise.reject(new Error('no tests'))],
    ['returns nothing', () => undefined],
  ])('when verify %s, the answer is only a best guess', async (_, verify) => {
    const { result } = await runInProcess(() => 'Maybe', {}, { verify, budget: { retries: 2 } });
    expect(result).toMatchObject({
      reason: 'unverified',
      bestGuess: expect.stringContaining('Maybe'),
      usage: { retries: 2 },
    });
  });

  test('the critic sees the goal and the answer, and is charged to the budget', async () => {
    const verdict = (pass) => aside(answer({ pass, reason: 'No total' }, { usage: { outputTokens: 500 } }));
    const script = ['Vague', 'It is 12', verdict(false), verdict(true)];
    const { result, requests } = await runInProcess(
      script,
      {},
      { verify: critic({ criteria: 'Gives a number' }) },
      {},
      'Add it up',
    );
    expect(textIn(requests[1])).toMatch(/Add it up[^]*Gives a number[^]*Answer: Vague/);
    expect(textIn(requests[2])).toContain('No total');
    expect(result).toMatchObject({ status: 'ok', output: 'It is 12', usage: { steps: 2, retries: 1 } });
    expect(result.usage.outputTokens).toBeGreaterThan(1000);
  });
});

test('context reaches instructions, gates and tools, but not the model', async () => {
  const needsApproval = jest.fn(() => false);
  const pay = write(undefined, { needsApproval });
  const agent = {
    context: z.object({ userId: z.string(), tier: z.string().default('gold') }),
    instructions: (input, { tier }) => `Serve ${tier}: ${input}`,
  };
  const { requests } = await runInProcess([call('pay'), 'Done.'], { pay }, agent, { context: { userId: 'u-8841' } });
  const context = { userId: 'u-8841', tier: 'gold' };
  expect([pay.runs[0][1], needsApproval.mock.calls[0][1]]).toMatchObject([{ context }, { context }]);
  expect(requests[1].instructions).toBe('Serve gold: Go');
  expect(JSON.stringify(requests)).not.toContain('u-8841');
});

test('each step is a typed event with its measures, decision and reason', async () => {
  const { result } = await runInProcess([fault(500), call('get', { id: 1 }), call('get', { id: 1 }), 'Done.'], {
    get: get(),
  });
  expect(result.events.map(({ seq }) => seq)).toEqual(result.events.map((_, index) => index + 1));
  expect(result.events).toMatchObject([
    { type: 'run_started' },
    { type: 'attempt_failed', decision: 'retry', reason: expect.stringContaining('500') },
    {
      type: 'model_replied',
      step: 1,
      decision: 'call_tools',
      inputTokens: expect.any(Number),
      context: { prefix: expect.any(Number) },
    },
    { type: 'tool_ended', tool: 'get', decision: 'done', resultSize: 1208, durationMs: expect.any(Number) },
    { type: 'model_replied', step: 2 },
    { type: 'tool_ended', decision: 'cached', reason: expect.stringContaining('same call') },
    { type: 'model_replied', decision: 'answer' },
    { type: 'answer_checked', decision: 'accepted' },
    { type: 'run_ended', status: 'ok' },
  ]);
});
