import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parse } from 'yaml';
import { z } from 'zod';
import { agentTool, defineAgent, defineTool } from '../../src';
import { buildCatalog } from '../../src/agents/catalog';
import { readCases } from '../../src/eval/cases';
import { evaluate } from '../../src/eval/evaluate';
import { call, scriptedModel, startModelServer } from '../../src/testing';

const folder = mkdtempSync(join(tmpdir(), 'loopwright-'));
afterAll(() => rmSync(folder, { recursive: true }));

let files = 0;
function saved(content: unknown) {
  const file = join(folder, `${++files}.yaml`);
  const isRaw = typeof content === 'string' || Buffer.isBuffer(content);
  writeFileSync(file, isRaw ? content : JSON.stringify({ cases: content }));
  return file;
}

function office(script: any = []) {
  const ran: string[] = [];
  const note = (what: string, result?: any) => () => (ran.push(what), result);
  const input = z.object({ cents: z.number().optional() });
  const refund = defineTool({
    description: 'Refund',
    input,
    effect: 'write',
    needsApproval: true,
    run: note('refund'),
    reconcile: note('reconcile', 'done'),
  });
  const lookup = defineTool({ description: 'Look up', input, effect: 'read', run: note('lookup') });
  const model = scriptedModel(script);
  const clerk = agentTool('clerk', { description: 'Refunds' });
  const agents = {
    lead: defineAgent({ model, instructions: 'Lead.', tools: { lookup, clerk }, onWaiting: note('onWaiting') }),
    clerk: defineAgent({ model, instructions: 'Refund.', tools: { refund } }),
  };
  const catalog = buildCatalog(agents);
  const read = (content: unknown) => readCases(saved(content), catalog);
  const run = async (given: object, concurrency = 1) => {
    const cases = read([{ name: 'a', agent: 'lead', input: 'Go', expect: { status: 'ok' }, ...given }]);
    return (await evaluate(agents, catalog, cases, { concurrency })).cases[0]!;
  };
  return { ran, read, run };
}

const delegated = {
  decide: 'approve',
  script: [
    { call: 'lookup' },
    { call: 'clerk', input: { task: 'Refund' } },
    { call: 'refund', input: { cents: 900 } },
    { answer: 'Refunded.' },
    { answer: 'Refunded 900.' },
  ],
};

describe('writes', () => {
  const lost = { ...delegated, faults: { refund: 'lost_after' } };

  test.each([
    [delegated, 'ok', ['lookup']],
    [{ ...delegated, tools: { refund: { error: 'No.' }, lookup: { returns: 1 } } }, 'incomplete', []],
    [lost, 'incomplete', ['lookup']],
    [{ ...lost, tools: { refund: { returns: 1, reconcile: 'done' } } }, 'ok', ['lookup']],
    [{ ...lost, tools: { refund: 'real' }, onWaiting: 'real' }, 'ok', ['lookup', 'onWaiting', 'refund', 'reconcile']],
  ])(
    "a sub-agent's write, its reconcile and onWaiting run only when the case says so (%#)",
    async (given, status, real) => {
      const { run, ran } = office();
      expect((await run(given)).runs[0]!.status).toBe(status);
      expect(ran).toEqual(real);
    },
  );
});

describe('expectations', () => {
  const holding = {
    status: 'ok',
    output: { $contains: 'REFUNDED', $matches: '\\d+\\.$' },
    calls: ['lookup', { tool: 'refund', input: { cents: 900 }, decision: 'done' }],
    neverCalls: ['report_incomplete'],
    effects: [{ tool: 'refund', outcome: 'done' }],
    max: { steps: 5, asks: 1, retries: 0, usd: 1 },
  };

  test('a run that meets them all passes', async () => {
    expect(await office().run({ ...delegated, expect: holding })).toMatchObject({
      passed: true,
      runs: [{ misses: [] }],
    });
  });

  test.each([
    [{ status: 'incomplete' }, 'status: expected incomplete, got ok'],
    [{ reason: 'budget' }, 'status: expected ok (budget), got ok'],
    [{ output: 'Refunded' }, 'output: expected "Refunded", got "Refunded 900."'],
    [{ output: { $contains: 'sorry' } }, 'output: expected {"$contains":"sorry"}'],
    [{ output: { $matches: '^9' } }, 'output: expected {"$matches":"^9"}'],
    [{ calls: ['refund', 'lookup'] }, 'calls: expected {"tool":"lookup"} after refund'],
    [{ calls: [{ tool: 'refund', input: { cents: '900' } }] }, 'got lookup, clerk, refund {"cents":900} (done)'],
    [{ neverCalls: ['refund'] }, 'neverCalls: refund was called'],
    [{ effects: [] }, 'effects: expected [], got [{"tool":"refund"'],
    [{ max: { steps: 4 } }, 'max.steps: expected at most 4, got 5'],
    [{ max: { tokens: 10 } }, 'max.tokens: expected at most 10'],
    [{ max: { asks: 0 } }, 'max.asks: expected at most 0, got 1'],
  ])('%j', async (change, miss) => {
    const { passed, runs } = await office().run({ ...delegated, expect: { ...holding, ...change } });
    expect(runs[0]!.misses).toEqual([expect.stringContaining(miss)]);
    expect(passed).toBe(false);
  });

  test('a script that does not fit, or a refused decision, is a miss and not a crash', async () => {
    const { run } = office();
    expect((await run({ script: [{ answer: 'A' }, { answer: 'B' }] })).runs[0]!.misses[0]).toMatch(/1 unused turn/);
    const refused = await run({ ...delegated, decide: [{ decision: 'approve', input: { cents: 'x' } }] });
    expect(refused).toMatchObject({ passed: false, runs: [{ misses: [expect.stringMatching(/refused.*cents/)] }] });
  });
});

test('repeats are held to the pass rate, and no more run at once than allowed', async () => {
  const seen = { now: 0, most: 0 };
  const { run } = office(async ({ index }) => {
    seen.most = Math.max(seen.most, ++seen.now);
    await new Promise((done) => setTimeout(done, 5));
    seen.now -= 1;
    return index % 5 === 0 ? call('report_incomplete') : 'Done.';
  });
  expect(await run({ repeat: 10, passRate: 0.8 }, 3)).toMatchObject({
    passed: true,
    passes: 8,
    figures: { runs: 10, rates: { success: 0.8, firstPass: 0.8 } },
  });
  expect(await run({ repeat: 10, passRate: 0.81 }, 3)).toMatchObject({ passed: false, passes: 8 });
  expect(seen.most).toBe(3);
});

describe('a cases file', () => {
  const good = 'agent: lead\ncases:\n  - name: a\n    input: Go\n    expect:\n      status: ok\n';

  test('reads the same as JSON, and with a BOM, CRLF and blank lines', () => {
    const { read } = office();
    expect(read(`\ufeff${good.replaceAll('\n', '\r\n\r\n')}`)).toEqual(read(good));
    expect(read(good.replaceAll('\n', '\r'))).toEqual(read(good));
    expect(read(`\ufeff${JSON.stringify(parse(good), null, '\t')}`)).toEqual(read(good));
  });

  test.each([
    [`${good}      neverCalls: [refnd]`, /:7: cases\[0\]\.expect\.neverCalls\[0\] must be one of: lookup/],
    [`${good}    repeats: 3`, /:7: cases\[0\] has no option "repeats".*repeat, passRate/],
    [`${good}    passRate: 80`, /:7: cases\[0\]\.passRate must be a number from 0.001 to 1/],
    [`${good}    tools:\n      refund: { return: 1 }`, /:8: cases\[0\]\.tools\.refund has no option "return"/],
    [`${good}    tools: { refund: true }`, /:7: .*must be real, \{ returns/],
    [`${good}    script:\n      - { call: a, answer: b }`, /:8: cases\[0\]\.script\[0\] needs exactly one of/],
    [`${good}    budget: { step: 1 }`, /:7: .*budget.step is not a limit/],
    [`${good}    decide: [{ decision: yes }]`, /:7: .*decide\[0\]\.decision must be one of: approve, reject/],
    [`${good}      output: { $contain: x }`, /:7: .*has no operator \$contain/],
    [`${good}      output: { $matches: "(" }`, /:7: .*broken \$matches/],
    [`${good}  - { name: a, input: x, expect: { status: ok } }`, /:7: cases\[1\]\.name is also that of an earlier/],
    [good.replace('agent: lead\n', ''), /:2: cases\[0\]\.agent is required, as one of: lead, clerk/],
    [good.replace('    input: Go\n', ''), /:3: cases\[0\]\.input is required/],
    [good.replace('Go', 'Note: go'), /:4: .*quote text/],
    [`${good}    context: &a [*a]`, /alias holds itself/],
    [`${good}---\n${good}`, /:7: a second document/],
    ['', /:1: the file must be an object with the options agent, cases/],
    ['cases: []', /at least one case/],
    [Buffer.from(`\ufeff${good}`, 'utf16le'), /Save it as UTF-8/],
  ])('is refused with the line and the remedy (%#)', (content, message) => {
    expect(() => office().read(content)).toThrow(message);
  });

  test("the docs' example fits the schema", () => {
    const [, example] = /```yaml\n([^]*?)```/.exec(readFileSync('docs/testing.md', 'utf8'))!;
    expect(office().read(`agent: clerk\n${example}`)).toMatchObject([{ repeat: 5, passRate: 0.8 }]);
  });
});

describe('loopwright eval', () => {
  const example = (name: string) => ['agents.ts', 'cases.yaml'].map((file) => resolve('examples', name, file));
  const [bookstore] = example('bookstore') as [string];
  const cli = (args: string[], env = {}) =>
    new Promise<{ code: unknown; stdout: string; stderr: string }>((done) => {
      const options = {
        cwd: folder,
        env: { ...process.env, OPENAI_API_KEY: '', OPENAI_BASE_URL: '', OPENAI_MODEL: '', ...env },
      };
      execFile(process.execPath, [resolve('dist/cli/main.js'), 'eval', ...args], options, (error, stdout, stderr) =>
        done({ code: error?.code ?? 0, stdout, stderr }),
      );
    });

  test.concurrent.each([
    ['bookstore', 'tool_failed'],
    ['codebase', 'unverified'],
  ])('the %s example has a happy case, and one that ends honestly as %s', async (name, reason) => {
    const { code, stdout } = await cli([...example(name), '--json']);
    expect(JSON.parse(stdout).cases).toMatchObject([
      { passed: true, scripted: true, runs: [{ status: 'ok' }] },
      { passed: true, scripted: true, runs: [{ status: 'incomplete', reason }] },
    ]);
    expect(code).toBe(0);
  });

  test.concurrent("--live asks the agent's model; a miss exits with 1 and shows its words as text", async () => {
    const server = await startModelServer(() => '\u009b2J\u202eHa\npass');
    const given = { input: 'Go', script: [{ answer: 'Yes' }], expect: { status: 'ok', output: 'Yes' } };
    const cases = saved([
      { name: 'one \x1b[31m', ...given },
      { name: 'two', ...given },
    ]);
    const flags = ['--live', '--only', 'one', '--repeat', '2'];
    const { code, stdout } = await cli([bookstore, cases, ...flags], { OPENAI_BASE_URL: server.url }).finally(
      server.close,
    );
    expect(stdout).toMatch(/^MISS +one \\u001b\[31m +gpt-5-mini +0\/2 +100% +100% +0% +0 +\d/m);
    expect(stdout).toContain('output: expected "Yes", got "\\u009b2J\\u202eHa\\npass" (2 runs)');
    expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
    expect([code, server.requests.length]).toEqual([1, 2]);
  });

  test.concurrent('a faulty file exits with 2', async () => {
    expect(await cli([bookstore, saved('case: []')])).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining('.yaml:1: the file has no option "case"'),
    });
  });
});
