import { renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { folderStore } from '../../src/store/folder';
import { scriptedModel } from '../../src/testing';
import { createWorker } from '../../src/worker';
import { eventually, pendingOf, scratchFolder, startApp } from '../support/harness';
import { startPostgres } from '../support/postgres';
import { DONE, shop } from './shop';

const approval = { by: 'on-call' };
const logged = (app, pattern: RegExp) => eventually(() => app.logs.some((line) => pattern.test(JSON.stringify(line))));

/** A clerk that waits for its refund to be approved, on a new worker that has nothing cached. */
async function waitingClerk(options = {}, budget = {}) {
  const { app: definition, refunds } = shop();
  const app = await startApp({ ...definition, script: definition.script.slice(2, 4), ...options });
  const run = await app.client.start('clerk', 'Go', { budget });
  const [{ requestId }] = await pendingOf(run);
  await app.startWorker();
  return Object.assign(app, { run, refunds, approve: () => run.approve(requestId, approval) });
}
const REFUNDED = { status: 'ok', usage: { retries: 0 }, effects: DONE.effects };

test.concurrent(
  'a run on PostgreSQL moves between workers, and outlasts a crash of the database',
  async () => {
    const postgres = await startPostgres();
    try {
      const { app: options, refunds } = shop();
      await using app = await startApp({ ...options, store: postgres.url });
      const run = await app.start('Go', { budget: { retries: 0 } });
      const [{ requestId }] = await pendingOf(run);
      await app.startWorker();
      await postgres.stop();
      await run.approve(requestId, approval);
      await logged(app, /The store cannot be reached/);
      expect(refunds).toEqual([]);
      await postgres.start();
      expect(await run.result()).toMatchObject(DONE);
      expect(refunds).toHaveLength(1);
    } finally {
      await postgres.dispose();
    }
  },
  600_000,
);

test.concurrent('an outage spends neither retries nor time', async () => {
  const OUTAGE_MS = 3_000;
  const store = join(scratchFolder(), 'store');
  await using app = await waitingClerk({ store }, { retries: 0 });
  renameSync(store, `${store}-away`);
  const began = Date.now();
  const before = (await app.run.status()).usage.workingMs;
  await app.approve();
  await logged(app, /The store cannot be reached/);
  await sleep(OUTAGE_MS);
  renameSync(`${store}-away`, store);
  const result = await app.run.result();
  expect(result).toMatchObject(REFUNDED);
  expect(result.usage.workingMs - before).toBeLessThan(Date.now() - began - OUTAGE_MS);
});

test.concurrent('a worker with another store says so, and leaves the run to one with the right store', async () => {
  await using app = await waitingClerk();
  await app.startWorker(undefined, { store: scratchFolder() });
  await app.approve();
  await logged(app, /This run began on store .* Give every worker the same LOOPWRIGHT_STORE/);
  expect(app.refunds).toEqual([]);
  await app.startWorker();
  expect(await app.run.result()).toMatchObject(REFUNDED);
});

test.concurrent.each(['is missing', 'does not match its digest'])(
  'an object that %s is named, and the write that it describes is not made',
  async (state) => {
    await using app = await waitingClerk();
    const folder = app.settings.store as string;
    const store = folderStore(folder);
    const { runId: key } = await app.client.temporal.workflow.getHandle(app.run.id).describe();
    const name = (await store.names(key)).find((found) => found.startsWith('o'))!;
    if (state === 'is missing') rmSync(join(folder, await store.id(), key, name));
    else await store.put(key, name, Buffer.from(String(await store.get(key, name)).replaceAll('tangerine', 'satsuma')));

    await app.approve();
    const message = expect.stringContaining(`Object ${key}/${name} ${state}`);
    expect(await app.run.result()).toMatchObject({ status: 'failed', reason: 'store_damaged', message });
    expect(app.refunds).toEqual([]);
    expect(app.server.requests).toHaveLength(1);
  },
);

test('a worker for a Temporal on another machine must be given a store', async () => {
  const agents = shop().app.agents(scriptedModel([]));
  // Not loopback by name, yet it leads only to this test run's own server.
  const address = process.env.TEMPORAL_ADDRESS!.replace('127.0.0.1', '0.0.0.0');
  await expect(createWorker({ agents, address })).rejects.toThrow(/Set LOOPWRIGHT_STORE to a postgres:\/\/ URL/);
});
