import { z } from 'zod';
import { ToolError } from '../../src';
import { answer, aside, call } from '../../src/testing';
import { read, resultsIn, runInProcess, textIn, write } from '../support/tools';

const approve = { decide: () => ({ decision: 'approve' }) };
const reject = { decide: () => ({ decision: 'reject' }) };
const keysOf = (tool) => tool.runs.map(([, { idempotencyKey }]) => idempotencyKey);
const inTurn =
  (...outcomes) =>
  () => {
    const outcome = outcomes.length > 1 ? outcomes.shift() : outcomes[0];
    return outcome instanceof Error ? Promise.reject(outcome) : outcome;
  };

describe('what counts as the same write', () => {
  test.each([
    ['a default', z.object({ n: z.number().default(1) }), {}, { n: 1 }, 1],
    ['trimming and a stray key', z.object({ to: z.string().trim() }), { to: ' a' }, { to: 'a', why: 'x' }, 1],
    ['a default that differs each time', z.object({ id: z.number().default(Math.random) }), {}, {}, 1],
    [
      'a transform that JSON cannot show',
      z.object({ ids: z.array(z.number()).transform((ids) => new Set(ids)) }),
      { ids: [1] },
      { ids: [2] },
      2,
    ],
    [
      'long arguments',
      z.object({ text: z.string() }),
      { text: `${'x'.repeat(5000)}a` },
      { text: `${'x'.repeat(5000)}b` },
      2,
    ],
  ])('%s', async (_, input, first, second, runs) => {
    const pay = write(undefined, { input });
    await runInProcess([call('pay', first), call('pay', second), 'Done.'], { pay });
    expect(pay.runs).toHaveLength(runs);
  });

  test('long arguments reach the tool whole, and the approver too', async () => {
    const text = 'x'.repeat(20_000);
    const [save, publish] = [write(), write(undefined, { needsApproval: true })];
    const decide = jest.fn(approve.decide);
    const { result } = await runInProcess(
      [[call('save', { text }), call('publish', { text })], 'Done.'],
      { save, publish },
      {},
      { decide },
    );
    expect([save.runs[0][0], publish.runs[0][0], decide.mock.calls[0][0].input]).toEqual([
      { text },
      { text },
      { text },
    ]);
    expect(result.effects).toMatchObject([{ truncated: true }, { truncated: true }]);
  });
});

describe('repeat_call', () => {
  const script = [call('pay', { n: 1 }), call('repeat_call', { tool: 'pay', input: { n: 1 } }), 'Done.'];

  test('gets a new key, once a person approves', async () => {
    const pay = write();
    const { result } = await runInProcess(script, { pay }, {}, approve);
    expect(new Set(keysOf(pay)).size).toBe(2);
    expect(result.effects.map(({ approvedBy }) => approvedBy)).toEqual([undefined, 'test']);
  });

  test('does not run unapproved', async () => {
    const pay = write();
    expect((await runInProcess(script, { pay })).result.reason).toBe('approval_expired');
    expect(pay.runs).toHaveLength(1);
  });

  test('needs no approval when the tool is ungated and a person has spoken since', async () => {
    const pay = write();
    const decide = jest.fn(() => ({ decision: 'approve', message: 'Pay it again' }));
    const { result } = await runInProcess(
      [script[0], call('report_incomplete'), ...script.slice(1)],
      { pay },
      { onIncomplete: 'wait' },
      { decide },
    );
    expect([result.status, pay.runs.length, decide.mock.calls.length]).toEqual(['ok', 2, 1]);
  });

  test('a business key replaces ours, and a deliberate repeat changes it', async () => {
    const pay = write(undefined, { idempotencyKey: ({ n }) => `invoice-${n}` });
    await runInProcess(script, { pay }, {}, approve);
    expect(keysOf(pay)).toEqual(['invoice-1', 'invoice-1-2']);
  });
});

describe('a write that does not succeed', () => {
  const declined = new ToolError('Card expired');
  const reset = new Error('reset');

  test('may run again with a new key, which clears the failure', async () => {
    const pay = write(inTurn(declined, 'Paid'));
    const { result, requests } = await runInProcess([call('pay'), call('pay'), 'Done.'], { pay });
    expect(resultsIn(requests[2])).toEqual(['Error: Card expired', 'Paid']);
    expect(new Set(keysOf(pay)).size).toBe(2);
    expect(result.status).toBe('ok');
  });

  test('is refused without asking again once it is rejected', async () => {
    const { result } = await runInProcess(
      [call('pay'), call('pay'), 'Done.'],
      { pay: write(undefined, { needsApproval: true }) },
      {},
      reject,
    );
    expect(result).toMatchObject({ reason: 'rejected', totals: { asks: 1 } });
  });

  test('waits for approval when its gate throws', async () => {
    const pay = write(undefined, { needsApproval: () => Promise.reject(reset) });
    expect((await runInProcess([call('pay')], { pay })).result.reason).toBe('approval_expired');
  });

  test.each([
    ['a retryable ToolError is retried', {}, [new ToolError('Busy', { retryable: true }), 'Paid'], 2, 'done'],
    ['a plain write that throws gets one attempt', {}, [reset], 1, 'unknown'],
    ['a plain write that times out gets one attempt', { timeout: 20 }, [new Promise(() => {})], 1, 'unknown'],
    ['an idempotent write runs out of retries', { idempotent: true }, [reset], 3, 'unknown'],
    ['a ToolError after a lost attempt proves nothing', { idempotent: true }, [reset, declined], 2, 'unknown'],
    ['reconcile finds it done', { reconcile: () => ({ outcome: 'done', output: 'Paid' }) }, [reset], 1, 'done'],
    ['reconcile finds it failed', { reconcile: () => 'failed' }, [reset], 1, 'failed'],
    ['reconcile cannot tell', { reconcile: () => undefined }, [reset], 1, 'unknown'],
    ['reconcile throws', { reconcile: inTurn(declined) }, [reset], 1, 'unknown'],
    ['a view that throws changes nothing', { view: inTurn(reset) }, ['Paid'], 1, 'done'],
    ['nor does a result that is not JSON', {}, [{ toJSON: () => JSON.parse('{') }], 1, 'done'],
  ])('%s', async (_, options, outcomes, attempts, outcome) => {
    const [pay, mail] = [write(inTurn(...outcomes), options), write()];
    const { result } = await runInProcess([[call('pay'), call('mail')], 'Done.'], { pay, mail });
    expect(keysOf(pay)).toEqual(Array(attempts).fill(result.effects[0].idempotencyKey));
    expect(result.effects[0].outcome).toBe(outcome);
    expect(result.reason).toBe({ unknown: 'effect_unknown', failed: 'tool_failed' }[outcome]);
    expect(mail.runs).toHaveLength(outcome === 'unknown' ? 0 : 1);
  });

  test.each([
    ['done', 1],
    ['failed', 2],
  ])('stays unknown until a person resolves it as %s', async (resolve, runs) => {
    const pay = write(inTurn(reset, 'Paid'));
    const script = [call('pay'), call('pay'), 'Done.'];
    const options = { onIncomplete: 'wait', verify: () => true };
    await expect(runInProcess(script, { pay: write(inTurn(reset)) }, options, approve)).rejects.toThrow(/set resolve/);

    const { result } = await runInProcess(script, { pay }, options, {
      decide: () => ({ decision: 'approve', resolve }),
    });
    expect(result.status).toBe('ok');
    expect(result.effects[0]).toMatchObject({ outcome: resolve, resolvedBy: 'test' });
    expect(pay.runs).toHaveLength(runs);
  });

  describe('stands', () => {
    const pay = () => write(({ card }) => (card === 'old' ? Promise.reject(declined) : 'Paid'));
    const [failing, working] = [call('pay', { card: 'old' }), call('pay', { card: 'new' })];

    test('until the model names the later write that replaced it', async () => {
      const { result, requests } = await runInProcess(
        [failing, working, 'Done.', aside(answer({ replaced: { a1: 'a2' } }))],
        { pay: pay() },
      );
      expect(textIn(requests[3])).toMatch(/a1: pay.*old[^]*a2: pay.*new/);
      expect(result).toMatchObject({
        status: 'ok',
        output: 'Done.',
        effects: [{ outcome: 'failed', replacedBy: 'a2' }, {}],
      });
    });

    test.each([
      ['an earlier write', [working, failing], { a2: 'a1' }],
      ['a write from the same reply', [[failing, working]], { a1: 'a2' }],
      ['a write that was never made', [failing, working], { a1: 'a9' }],
    ])('when the model names %s', async (_, turns, replaced) => {
      const { result } = await runInProcess([...turns, 'Done.', aside(answer({ replaced }))], { pay: pay() });
      expect(result.reason).toBe('tool_failed');
    });

    test('until verify passes', async () => {
      expect((await runInProcess([failing, 'Done.'], { pay: pay() }, { verify: () => true })).result.status).toBe('ok');
    });

    test.each([
      ['a read that broke', () => read(inTurn(reset, 'Found'), { retries: 0 })],
      ['a repeatable write', () => write(inTurn(declined, 'Ran'), { repeatable: true })],
    ])('as %s, until that tool next succeeds', async (_, make) => {
      expect((await runInProcess([call('tool', { n: 1 }), 'Done.'], { tool: make() })).result.reason).toBe(
        'tool_failed',
      );
      expect(
        (await runInProcess([call('tool', { n: 1 }), call('tool', { n: 2 }), 'Done.'], { tool: make() })).result.status,
      ).toBe('ok');
    });
  });
});
