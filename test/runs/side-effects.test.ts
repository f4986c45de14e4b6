import { setTimeout as sleep } from 'node:timers/promises';
import { ToolError } from '../../src';
import { folderStore } from '../../src/store/folder';
import { call, reply } from '../../src/testing';
import { CACHE_MODES, eventually, scratchFolder, startApp, textOf } from '../support/harness';
import { agentWith, read, resultsIn, write } from '../support/tools';

describe.each(CACHE_MODES)('with the cache $cache', ({ temporal }) => {
  const open = (script, tools, options = {}) => startApp({ script, temporal, agents: agentWith(tools), ...options });

  test.concurrent('C1: the same write is made once, however it is asked for again', async () => {
    const pay = write(({ to }) => `Paid ${to}`);
    const [first, reordered] = [call('pay', { to: 'a', cents: 5 }), call('pay', { cents: 5, to: 'a' })];
    const turns = [[first, first], reordered, call('pay', { to: 'b', cents: 5 }), first, first, 'Done.'];
    await using app = await open(
      async ({ index }) => {
        if (index === 3) await app.client.run(app.settings.taskQueue).send('Is it paid?');
        return turns[index];
      },
      { pay },
    );
    const result = await (await app.start('Go', { id: app.settings.taskQueue })).result();

    expect(pay.runs.map(([{ to }]) => to)).toEqual(['a', 'b']);
    expect(result).toMatchObject({ status: 'ok', effects: [{ outcome: 'done' }, { outcome: 'done' }] });
    const refusals = resultsIn(app.server.requests.at(-1)).filter((text) => text.startsWith('Not run'));
    expect(refusals).toEqual(Array(4).fill(expect.stringContaining('Paid a')));
  });

  test.concurrent('C5: a read after a write really runs', async () => {
    let balance = 10;
    await using app = await open([call('get'), call('set'), call('get'), 'Done.'], {
      get: read(() => balance),
      set: write(() => void (balance = 5)),
    });
    await (await app.start()).result();
    expect(resultsIn(app.server.requests.at(-1))).toEqual(['10', 'Done.', '5']);
  });

  test.concurrent("C8: an exception's text reaches only the log, with known secrets masked", async () => {
    process.env.SHOP_DATABASE_PASSWORD = 'correct-horse-battery';
    const leak = () =>
      Promise.reject(new Error('refused by ledger-db: correct-horse-battery, sk-live-0123456789abcdef'));
    await using app = await open([call('get'), call('set')], { get: read(leak, { retries: 0 }), set: write(leak) });
    const run = await app.start();
    const result = await run.result();

    expect(result.reason).toBe('effect_unknown');
    const seen = JSON.stringify([result, app.server.requests]) + textOf(await app.history(run.id));
    expect(seen).toContain('failed unexpectedly');
    expect(seen).not.toMatch(/ledger-db|correct-horse|sk-live/);
    expect(JSON.stringify(app.logs)).toContain('ledger-db');
    expect(JSON.stringify(app.logs)).not.toMatch(/correct-horse|sk-live/);
  });

  test.concurrent('C9: one id is one run, and other input under it is an error', async () => {
    const pay = write();
    await using app = await open([call('pay'), 'Done.'], { pay });
    const options = { id: app.settings.taskQueue };
    const [one, other] = await Promise.all([app.start('Pay', options), app.start('Pay', options)]);
    await expect(app.start('Pay twice', options)).rejects.toMatchObject({ code: 'id_in_use' });
    const result = await one.result();

    expect(await other.result()).toEqual(result);
    expect(await (await app.start('Pay', options)).result()).toEqual(result);
    await expect(app.start('Pay twice', options)).rejects.toThrow(/another request.*new id/);
    expect(pay.runs).toHaveLength(1);
  });

  test.concurrent('C10: cancelling aborts the model call, which is still charged', async () => {
    await using app = await open([reply('Never', { delayMs: Infinity })], {});
    const run = await app.start();
    const request = await eventually(() => app.server.requests[0]);
    await run.cancel();

    await expect(run.result()).rejects.toMatchObject({ code: 'cancelled' });
    await eventually(() => request.aborted);
    expect((await app.client.temporal.workflow.getHandle(run.id).describe()).status.name).toBe('CANCELLED');
    expect((await run.status()).usage.inputTokens).toBeGreaterThan(0);
  });

  test.concurrent('C10: cancelling lets a write finish, records it, and starts no other', async () => {
    const pay = write((_, { signal }) => sleep(3000, 'Paid', { signal }));
    await using app = await open([[call('pay', { n: 1 }), call('pay', { n: 2 })]], { pay });
    const run = await app.start();
    await eventually(() => pay.runs[0]);
    await run.cancel();

    await expect(run.result()).rejects.toMatchObject({ code: 'cancelled' });
    expect(await run.status()).toMatchObject({
      state: 'ended',
      ending: { status: 'cancelled' },
      effects: [{ input: { n: 1 }, outcome: 'done' }],
    });
    expect(pay.runs).toHaveLength(1);
  });

  test.concurrent.each(['before', 'after'])('C11: the store is down just %s a write', async (when) => {
    const folder = folderStore(scratchFolder());
    let refusals = 0;
    const flaky =
      (operation) =>
      (...args) =>
        refusals-- > 0 ? Promise.reject(new Error('down')) : operation(...args);
    const store = { ...folder, get: flaky(folder.get), put: flaky(folder.put) };
    const pay = write(() => ((refusals = when === 'after' ? 3 : 0), 'Paid. '.repeat(500)), { needsApproval: true });
    await using app = await open([call('pay'), 'Done.'], { pay }, { store });
    const run = await app.start();
    const { pending } = await run.result({ untilWaiting: true });
    // A new worker has nothing cached, so it needs the store to start the write.
    await app.startWorker();
    refusals = when === 'before' ? 3 : 0;
    await run.approve(pending[0].requestId, { by: 'on-call' });

    expect(await run.result()).toMatchObject({ status: 'ok', effects: [{ outcome: 'done' }], usage: { retries: 0 } });
    expect(refusals).toBeLessThan(0);
    expect(app.logs.some(({ error }) => error?.includes('down'))).toBe(true);
    expect(pay.runs).toHaveLength(1);
  });
});

test.concurrent('C6: a failed write is not hidden by another that succeeded', async () => {
  const refund = write(({ order }) => (order === 'A' ? Promise.reject(new ToolError('Card expired')) : 'Refunded'));
  await using app = await startApp({
    script: [call('refund', { order: 'A' }), call('refund', { order: 'B' }), 'All done.'],
    agents: agentWith({ refund }),
  });
  const result = await (await app.start()).result();
  expect(result).toMatchObject({
    status: 'incomplete',
    reason: 'tool_failed',
    effects: [{ outcome: 'failed' }, { outcome: 'done' }],
  });
  expect(result.missing[0]).toContain('"A"');
});

test.concurrent('C7: of fifty calls ten run, and all are answered', async () => {
  const get = read(({ id }) => `item ${id}`);
  const script = [Array.from({ length: 50 }, (_, id) => call('get', { id }))];
  await using app = await startApp({ script, agents: agentWith({ get }, { budget: { toolCalls: 10 } }) });
  expect(await (await app.start()).result()).toMatchObject({
    reason: 'budget',
    limit: 'toolCalls',
    usage: { toolCalls: 10 },
  });
  expect(get.runs).toHaveLength(10);
  const results = resultsIn(app.server.requests[1]);
  expect(results).toHaveLength(50);
  expect(results.slice(9, 11)).toEqual(['item 9', expect.stringMatching(/^Not run.*toolCalls/)]);
});

test.concurrent('keys hold over retries and continue-as-new, and two runs with one id never share one', async () => {
  let attempts = 0;
  const pay = write(() => (attempts++ === 0 ? Promise.reject(new Error('reset')) : 'Paid'), { idempotent: true });
  await using app = await startApp({
    script: [call('pay'), 'Done.', call('pay'), 'Done.'],
    agents: agentWith({ pay }),
    eventsPerExecution: 8,
  });
  const { taskQueue } = app.settings;
  const execute = () =>
    app.client.temporal.workflow.execute('agentRun', {
      taskQueue,
      workflowId: taskQueue,
      args: [{ agent: 'agent', input: 'Pay' }],
    });
  expect([(await execute()).status, (await execute()).status]).toEqual(['ok', 'ok']);
  const [first, retried, other] = pay.runs.map(([, { idempotencyKey }]) => idempotencyKey);
  expect(retried).toBe(first);
  expect(other).not.toBe(first);
});
