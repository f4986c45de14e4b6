import { z } from 'zod';
import { defineAgent } from '../../src';
import { call, fault, reply } from '../../src/testing';
import { CACHE_MODES, eventually, pendingOf, startApp } from '../support/harness';
import { agentWith, read, resultsIn, textIn, write } from '../support/tools';

const by = 'on-call';
const gated = (options = {}) =>
  write(() => 'Refunded', { needsApproval: true, input: z.object({ cents: z.number().int() }), ...options });
const refundOnce = [call('refund', { cents: 900 }), 'Done.'];
const raw = (app, run) => app.client.temporal.workflow.getHandle(run.id);

describe.each(CACHE_MODES)('with the cache $cache', ({ temporal }) => {
  test.concurrent('D1: the first decision wins, and later ones are told whose it was', async () => {
    const refund = gated();
    await using app = await startApp({ script: refundOnce, temporal, agents: agentWith({ refund }) });
    const run = await app.start();
    const [{ requestId }] = await pendingOf(run);
    const raced = await Promise.allSettled([
      run.approve(requestId, { by: 'finance' }),
      run.reject(requestId, { by: 'audit' }),
    ]);
    const [winner, loser] = raced.toSorted((a, b) => a.status.localeCompare(b.status)) as any[];

    expect(winner.value.applied).toBe(true);
    expect(loser.reason.message).toContain(`already ${winner.value.decision} by ${winner.value.by}`);
    await run.result();
    const same = winner.value.decision === 'approved' ? 'approve' : 'reject';
    expect(await run[same](requestId, { by })).toEqual({ ...winner.value, applied: false });
    expect(refund.runs).toHaveLength(same === 'approve' ? 1 : 0);
  });

  test.concurrent('D2: early, misdirected and malformed decisions approve nothing', async () => {
    const refund = gated();
    const script = async ({ index }) => {
      if (index === 0) await raw(app, { id: app.settings.taskQueue }).signal('approve', { requestId: 'r1', by });
      return refundOnce[index];
    };
    await using app = await startApp({ script, temporal, agents: agentWith({ refund }) });
    const run = await app.start('Go', { id: app.settings.taskQueue });
    const [{ requestId }] = await pendingOf(run);
    expect(requestId).toBe('r1');

    for (const [sent, reason] of [
      [{ requestId: 'r2', by }, /No request "r2"/],
      [{ requestId }, /by must be text/],
      [{ requestId, by, approved: false }, /"approved" is not a field/],
      [{ requestId, by, budget: { steps: 5 } }, /is a tool call/],
      ['yes', /one JSON object/],
      [null, /one JSON object/],
    ] as const) {
      await raw(app, run).signal('approve', sent);
      await expect(raw(app, run).executeUpdate('approve', { args: [sent] })).rejects.toMatchObject({
        cause: { message: expect.stringMatching(reason) },
      });
    }
    const { workflowService, options } = app.client.temporal;
    await workflowService.signalWorkflowExecution({
      namespace: options.namespace,
      workflowExecution: { workflowId: run.id },
      signalName: 'approve',
      input: { payloads: [{ metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from('{"requestId":') }] },
    });
    expect(await pendingOf(run)).toHaveLength(1);
    expect(refund.runs).toEqual([]);
    await raw(app, run).signal('approve', { requestId, by });
    expect((await run.result()).status).toBe('ok');
  });

  test.concurrent('D3: of three calls, the ungated and the approved one run, and all are answered', async () => {
    const refund = gated({ needsApproval: ({ cents }) => cents > 100 });
    const script = [[50, 200, 300].map((cents) => call('refund', { cents })), 'Done.'];
    await using app = await startApp({ script, temporal, agents: agentWith({ refund }) });
    const run = await app.start();
    const [second, third] = await pendingOf(run, 2);
    await run.reject(third.requestId, { by, reason: 'Too much' });
    await run.approve(second.requestId, { by });
    const result = await run.result();

    expect(refund.runs.map(([{ cents }]) => cents)).toEqual([50, 200]);
    expect(resultsIn(app.server.requests[1])).toEqual(['Refunded', 'Refunded', expect.stringContaining('rejected')]);
    expect(textIn(app.server.requests[1])).toContain('Too much');
    expect(result).toMatchObject({ status: 'incomplete', reason: 'rejected' });
    expect(result.effects.find(({ outcome }) => outcome === 'rejected')).toMatchObject({
      rejectedBy: by,
      decidedAt: expect.any(String),
    });
  });
});

test.concurrent('D4: edited input is validated and told, and the original inherits no approval', async () => {
  const refund = gated();
  await using app = await startApp({ script: [refundOnce[0], ...refundOnce], agents: agentWith({ refund }) });
  const run = await app.start();
  const [{ requestId }] = await pendingOf(run);
  await expect(run.approve(requestId, { by, input: { cents: 'five' } })).rejects.toThrow(/cents/);
  await run.approve(requestId, { by, input: { cents: 500 } });

  const [again] = await pendingOf(run);
  expect(again).toMatchObject({ requestId: 'r2', input: { cents: 900 } });
  expect(textIn(app.server.requests[1])).toMatch(/edited arguments: {"cents":500}/);
  await run.reject(again.requestId, { by });
  expect((await run.result()).effects).toMatchObject([
    { input: { cents: 500 }, outcome: 'done' },
    { outcome: 'rejected' },
  ]);
  expect(refund.runs.map(([input]) => input)).toEqual([{ cents: 500 }]);
});

test.concurrent('D5: an unanswered request expires, and waiting uses no time', async () => {
  const refund = gated();
  await using app = await startApp({ script: refundOnce, agents: agentWith({ refund }, { approvalTimeout: '3s' }) });
  const run = await app.start();
  const result = await run.result();
  expect(result).toMatchObject({ status: 'incomplete', reason: 'approval_expired', effects: [] });
  expect(result.usage.waitingMs).toBeGreaterThanOrEqual(3000);
  await expect(run.approve('r1', { by })).rejects.toThrow(/already expired/);
  expect(refund.runs).toEqual([]);
});

test.concurrent.each([
  ['the tool is removed', () => ({}), { status: 'incomplete', reason: 'tool_failed' }, 0],
  ['the gate is removed', (refund) => ({ refund: { ...refund, needsApproval: false } }), { status: 'ok' }, 1],
])(
  'D6: a request still binds after a redeploy in which %s and the prompt changes',
  async (_, deployed, ending, runs) => {
    const refund = gated();
    await using app = await startApp({ script: refundOnce, agents: agentWith({ refund }) });
    const run = await app.start();
    const before = await pendingOf(run);
    await app.startWorker((model) => ({
      agent: defineAgent({ model, instructions: 'A new prompt.', tools: deployed(refund) }),
    }));

    expect(await pendingOf(run)).toEqual(before);
    expect(refund.runs).toEqual([]);
    await run.approve(before[0].requestId, { by });
    expect(await run.result()).toMatchObject(ending);
    expect(refund.runs).toHaveLength(runs);
    expect(app.server.requests[1].instructions).toBe('Help.');
  },
);

test.concurrent('a gate that is deployed while a call waits its turn holds that call too', async () => {
  const [refund, mail] = [gated(), write()];
  await using app = await startApp({
    script: [[refundOnce[0], call('mail')], 'Done.'],
    agents: agentWith({ refund, mail }),
  });
  const run = await app.start();
  const [{ requestId }] = await pendingOf(run);
  await app.startWorker(agentWith({ refund, mail: { ...mail, needsApproval: () => true } }));
  await run.approve(requestId, { by });
  expect((await run.result()).reason).toBe('tool_failed');
  expect(mail.runs).toEqual([]);
});

test.concurrent('D7: a person adds budget, and the run goes on from there', async () => {
  const get = read(({ id }) => id);
  const script = [call('get', { id: 1 }), call('get', { id: 2 }), call('get', { id: 3 }), 'Done.'];
  await using app = await startApp({
    script,
    agents: agentWith({ get }, { budget: { steps: 2 }, onIncomplete: 'wait' }),
  });
  const run = await app.start();
  const { pending, usage } = await run.result({ untilWaiting: true });
  expect(pending).toMatchObject([{ kind: 'incomplete', reason: 'budget', limit: 'steps' }]);
  await expect(run.approve(pending[0].requestId, { by })).rejects.toThrow(/budget.steps/);
  await run.approve(pending[0].requestId, { by, budget: { steps: 2 }, message: 'Keep going' });

  const result = await run.result();
  expect(result).toMatchObject({ status: 'ok', usage: { steps: 4, toolCalls: 3 } });
  expect(result.usage.inputTokens).toBeGreaterThan(usage.inputTokens);
  expect(textIn(app.server.requests[2])).toContain('Keep going');
});

test.concurrent('a run whose model was unavailable is carried on later', async () => {
  await using app = await startApp({ script: [fault('quota'), 'Done.'], agents: agentWith({}) });
  const run = await app.start('Go', { onIncomplete: 'wait' });
  const [request] = await pendingOf(run);
  expect(request.reason).toBe('model_unavailable');
  await run.approve(request.requestId, { by });
  expect((await run.result()).status).toBe('ok');
});

test.concurrent('a message that crosses the final answer is seen, once', async () => {
  const script = async ({ index }) => {
    if (index > 0) return 'In French.';
    const send = () => app.client.run(app.settings.taskQueue).send({ text: 'Use French', id: 'm1' });
    return reply(JSON.stringify([await send(), await send()]));
  };
  await using app = await startApp({ script, agents: agentWith({}) });
  const run = await app.start('Go', { id: app.settings.taskQueue });
  expect(await run.result()).toMatchObject({ output: 'In French.' });
  expect(textIn(app.server.requests[1])).toBe('Go\n[{"applied":true},{"applied":false}]\nUse French');
  await expect(run.send('Too late')).rejects.toThrow(/follow-up/);
});

test.concurrent('onWaiting is retried until it works, and holds nothing up', async () => {
  const onWaiting = jest
    .fn()
    .mockRejectedValueOnce(new Error('chat is down'))
    .mockResolvedValueOnce(undefined)
    .mockRejectedValue(new Error('down for good'));
  const script = [call('refund', { cents: 1 }), call('refund', { cents: 2 }), 'Done.'];
  await using app = await startApp({ script, agents: agentWith({ refund: gated() }, { onWaiting }) });
  const run = await app.start();
  await eventually(() => onWaiting.mock.calls.length === 2);
  expect(onWaiting).toHaveBeenLastCalledWith(
    expect.objectContaining({ runId: run.id, requestId: 'r1', input: { cents: 1 } }),
  );
  await run.approve('r1', { by });
  await eventually(() => onWaiting.mock.calls.length >= 3);
  await run.approve('r2', { by });
  expect((await run.result()).status).toBe('ok');
});

test.concurrent('with no worker up, requests are listed and decided, and the UI can filter on them', async () => {
  const refund = gated();
  await using app = await startApp({ script: refundOnce, agents: agentWith({ refund }) });
  const run = await app.start();
  await pendingOf(run);
  await app.stopWorker();

  const listed = await eventually(async () => (await app.client.pending()).find(({ runId }) => runId === run.id));
  expect(listed).toMatchObject({ tool: 'refund', input: { cents: 900 } });
  expect(
    (await app.client.temporal.workflow.count(`LoopwrightState = 'waiting' AND WorkflowId = '${run.id}'`)).count,
  ).toBe(1);
  const [status, receipt] = await Promise.all([run.status(), run.approve(listed.requestId, { by })]);
  expect(status).toMatchObject({ state: 'waiting', partial: true });
  expect(receipt).toEqual({ queued: true });

  await app.startWorker();
  expect((await run.result()).status).toBe('ok');
  expect(refund.runs).toHaveLength(1);
});
