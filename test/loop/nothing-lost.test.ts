import { z } from 'zod';
import { agentTool, critic, defineAgent, ToolError } from '../../src';
import { problemWithMessage } from '../../src/loop/inbound';
import { next, settle, start } from '../../src/loop/loop';
import { receiveMessage } from '../../src/loop/people';
import { aside, call, fault, reply, scriptedModel, testRunner } from '../../src/testing';
import { read, resultsIn, runInProcess, write } from '../support/tools';

const declined = new ToolError('Card expired');
const reset = new Error('reset');
const inTurn =
  (...outcomes) =>
  () => {
    const outcome = outcomes.shift();
    return outcome instanceof Error ? Promise.reject(outcome) : outcome;
  };

describe('an answer that is not accepted is still the best guess', () => {
  test.each([
    ['a write failed', [call('pay'), 'Try 42.', aside(fault(500))], {}, 'tool_failed'],
    ['it was sent back on the last step', ['Try 42.'], { verify: () => false, budget: { steps: 1 } }, 'budget'],
    ['the model then went down', ['Try 42.', fault('quota')], { verify: () => false }, 'model_unavailable'],
    [
      "the provider refuses the critic's request",
      ['Try 42.', aside(fault('invalid'))],
      { verify: critic() },
      'unverified',
    ],
  ])('when %s', async (_, script, options, reason) => {
    const { result } = await runInProcess(script, { pay: write(inTurn(declined)) }, options);
    expect(result).toMatchObject({ reason, bestGuess: 'Not accepted: Try 42.' });
  });

  test('but not once the model has gone back to work', async () => {
    const options = { verify: () => false, budget: { steps: 2 } };
    const { result } = await runInProcess(['Try 42.', call('get')], { get: read(() => 'It is 7') }, options);
    expect(result.bestGuess).toContain('It is 7');
  });
});

test('a message that comes too late for the model is named in the result', async () => {
  const messages = [{ text: 'Make it 43', duringStep: 1 }];
  const { result } = await runInProcess(['It is 42.'], {}, { budget: { steps: 1 } }, { messages });
  expect(result).toMatchObject({
    limit: 'steps',
    bestGuess: expect.stringContaining('It is 42.'),
    missing: [expect.any(String), expect.stringContaining('not read the latest message')],
  });
});

test('a question that the model asks beside its report, and not in it, reaches the caller', async () => {
  const { result } = await runInProcess([reply(call('report_incomplete'), { text: 'Which order?' })], {});
  expect(result).toMatchObject({ reason: 'needs_input', missing: ['Which order?'] });
});

test('an answer keeps what the output schema turns into a Set or a bigint', async () => {
  const output = z.object({ ids: z.array(z.number()).transform((ids) => new Set(ids)), total: z.coerce.bigint() });
  const { result } = await runInProcess(['```json\r\n{"ids": [1, 1, 2], "total": "5"}\r\n```'], {}, { output });
  expect(result.output).toEqual({ ids: [1, 2], total: '5' });
});

test.each([0, 1])("an agent's limit of %d retries holds when its very first calls are lost", async (retries) => {
  const faults = { $model: Array(retries + 1).fill('lost_after') };
  const { result, requests } = await runInProcess(() => 'Hi', {}, { budget: { retries } }, { faults });
  expect(result).toMatchObject({ reason: 'model_unavailable', usage: { retries } });
  expect(requests).toHaveLength(retries + 1);
});

test('messages stay unread, and bounded, while no model call succeeds', () => {
  const state = start({ agent: 'agent', input: 'Go' }, { id: 'run', key: 'run', now: 0, isChild: false });
  const message = { text: 'x'.repeat(32_000) };
  for (let minute = 0; minute < 4; minute++) {
    receiveMessage(state, message);
    const [command]: any = next(state, minute * 60_000);
    settle(state, command, { kind: 'not_started', reason: 'The store is down.' }, minute * 60_000);
  }
  expect(problemWithMessage(state, message)).toContain('unread messages');
});

describe('a write that failed, and on its next run is unknown', () => {
  const resolveAs = (resolve) => ({ decide: [{ decision: 'approve', resolve }] });

  test('no longer stands once a person finds that it happened', async () => {
    const pay = write(inTurn(declined, reset));
    const script = [call('pay'), call('pay'), 'Paid.'];
    const { result } = await runInProcess(script, { pay }, { onIncomplete: 'wait' }, resolveAs('done'));
    expect(result.status).toBe('ok');
  });

  test('may run again once a person finds that it did not', async () => {
    const pay = write(inTurn(declined, reset, 'Paid'));
    const script = [call('pay'), call('pay'), call('pay'), 'Paid.'];
    const { result } = await runInProcess(script, { pay }, { onIncomplete: 'wait' }, resolveAs('failed'));
    expect([result.status, pay.runs.length]).toEqual(['ok', 3]);
  });
});

test.each([
  ['fails', declined, []],
  ['is unknown, and resolved as failed', reset, [{ decision: 'approve', resolve: 'failed' }]],
])('when a repeat %s, the first write is still done, with its own result', async (_, error, decisions) => {
  const pay = write(inTurn('Receipt 7', error));
  const script = [call('pay'), call('repeat_call', { tool: 'pay' }), call('pay'), 'Paid.'];
  const options = { onIncomplete: 'wait', verify: () => true };
  const { requests } = await runInProcess(script, { pay }, options, { decide: ['approve', ...decisions] });
  expect(pay.runs).toHaveLength(2);
  expect(resultsIn(requests.at(-1)).at(-1)).toMatch(/already made[^]*Receipt 7/);
});

test('a write stays done when a repeat of it is rejected, so an edit cannot make it again', async () => {
  const pay = write(undefined, { needsApproval: true });
  const script = [
    call('pay', { n: 1 }),
    call('repeat_call', { tool: 'pay', input: { n: 1 } }),
    call('pay', { n: 2 }),
    'Paid.',
  ];
  await runInProcess(script, { pay }, {}, { decide: ['approve', 'reject', { decision: 'approve', input: { n: 1 } }] });
  expect(pay.runs).toHaveLength(1);
});

test('a run that returns with an unknown write says how to resolve it', async () => {
  const { result } = await runInProcess([call('pay')], { pay: write(inTurn(reset)) });
  expect(result.nextStep).toMatch(/follow-up.*onIncomplete.*resolve/);
});

test("a sub-agent's failed file edit stands for its parent", async () => {
  const edit = write(inTurn(declined), { repeatable: true });
  const agents = {
    lead: defineAgent({
      model: scriptedModel([call('coder', { task: 'Fix it' }), 'Fixed.']),
      instructions: 'Lead.',
      tools: { coder: agentTool('coder', { description: 'Edits files' }) },
    }),
    coder: defineAgent({ model: scriptedModel([call('edit'), 'Fixed.']), instructions: 'Code.', tools: { edit } }),
  };
  expect(await testRunner(agents).run('lead', 'Go')).toMatchObject({ reason: 'tool_failed' });
});

describe('a field that the schema would drop', () => {
  const line = z.object({ sku: z.string(), count: z.number().optional() });
  const input = z.object({ cents: z.number().optional(), lines: z.array(line).optional() });

  test.each([
    [{ cent: 100 }, 'cent'],
    [{ lines: [{ sku: 'a', cuont: 1 }] }, 'lines.0.cuont'],
  ])("is refused in an approver's edit (%j)", async (edited, field) => {
    const refund = write(undefined, { needsApproval: true, input });
    const decide = [{ decision: 'approve', input: edited }];
    await expect(runInProcess([call('refund'), 'Done.'], { refund }, {}, { decide })).rejects.toThrow(`"${field}"`);
    expect(refund.runs).toEqual([]);
  });

  test.each([
    ['a date', input.extend({ on: z.coerce.date() })],
    ['a transform', input.extend({ on: z.string().transform((day) => `${day}T00:00`) })],
    ['a renaming transform', input.extend({ on: z.string() }).transform(({ on }) => ({ day: on }))],
  ])('is not shown to the approver, beside %s', async (_, schema) => {
    const refund = write(undefined, { needsApproval: true, input: schema });
    const decide = jest.fn(() => 'approve');
    const script = [call('refund', { on: '2027-01-02', dryRun: true }), call('refund', { on: '2027-01-02' }), 'Done.'];
    await runInProcess(script, { refund }, {}, { decide });
    expect(decide.mock.calls.map(([request]: any) => request.input)).toEqual([{ on: '2027-01-02' }]);
  });
});
