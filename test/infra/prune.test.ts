import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { folderStore } from '../../src/store/folder';
import { putObject } from '../../src/store/objects';
import { namespaceIdOf, readOrigin } from '../../src/store/origin';
import { prune, type PruneOptions } from '../../src/store/prune';
import { eventually, pendingOf, startApp } from '../support/harness';
import { ownNamespace } from './namespace';
import { shop } from './shop';

const namespace = ownNamespace();
const EVERYTHING_ENDED = { olderThanMs: 0 };

async function startShop(script: (turns: any[]) => any[]) {
  const { app: options } = shop();
  const app = await startApp({ ...options, script: script(options.script), namespace, eventsPerExecution: 10 });
  const store = folderStore(app.settings.store as string);
  const namespaceId = await namespaceIdOf(app.client.temporal);
  const prefix = randomUUID().slice(0, 8);
  const id = (name: string) => `${prefix}.${name}`;
  return Object.assign(app, {
    store,
    id,
    begin: (name: string, after?: string) => app.start('Go', { id: id(name), after: after && id(after) }),
    prune: (pruneOptions?: PruneOptions) => prune(app.client.temporal, store, pruneOptions),
    /** What a run leaves once it is past Temporal's retention. */
    async leftBehind(name: string, fields = {}) {
      const key = randomUUID();
      const opening = { namespace, namespaceId, workflowId: id(name), at: '2026-01-01T00:00:00Z', ...fields };
      await putObject(store, key, 'o', { opening });
      return key;
    },
    /** Sub-agents go by their parent's name and a `+`. */
    async stored() {
      const names = [];
      for await (const key of store.runs()) {
        const origin = await readOrigin(store, key);
        names.push(origin ? /\.(\w+)/.exec(origin.workflowId)![1] + (origin.parent ? '+' : '') : '?');
      }
      return names.sort();
    },
    listed: (name: string) =>
      eventually(async () => (await app.client.temporal.workflow.count(`WorkflowId = '${id(name)}'`)).count),
  });
}

test.concurrent('deletes forgotten runs, then old ones, and never what is live or belongs elsewhere', async () => {
  await using app = await startShop((turns) => ['Done', ...turns]);
  await (await app.begin('ended')).result();
  const live = await app.begin('live');
  const [{ requestId }] = await pendingOf(live);
  await app.leftBehind('forgotten');
  await app.leftBehind('live');
  await app.leftBehind('elsewhere', { namespaceId: randomUUID() });
  await app.store.put(randomUUID(), 'stray', Buffer.of(1));

  const before = await app.stored();
  expect((await app.prune({ ...EVERYTHING_ENDED, dryRun: true })).deleted).toHaveLength(3);
  expect(await app.stored()).toEqual(before);

  expect(await app.prune({ olderThanMs: 3_600_000 })).toMatchObject({ kept: 3, others: 2 });
  expect(await app.stored()).toEqual(['?', 'elsewhere', 'ended', 'live', 'live+']);
  expect((await app.prune()).deleted).toEqual([]);
  expect((await app.prune(EVERYTHING_ENDED)).deleted).toEqual([app.id('ended')]);

  await expect(app.prune({ runs: [live.id] })).rejects.toThrow(/Nothing was deleted. .* has not ended/);
  await expect(app.prune({ runs: [app.id('elsewhere')] })).rejects.toMatchObject({ code: 'not_found' });
  await app.startWorker();
  await live.approve(requestId, { by: 'on-call' });
  expect(await live.result()).toMatchObject({ status: 'ok' });
  await app.prune({ runs: [live.id] });
  expect(await app.stored()).toEqual(['?', 'elsewhere']);
});

test.concurrent('keeps all that a follow-up builds on, even before a worker has picked it up', async () => {
  await using app = await startShop(() => ['One', 'Two', 'Three']);
  await (await app.begin('first')).result();
  await (await app.begin('second', 'first')).result();
  await expect(app.prune({ runs: [app.id('first')] })).rejects.toThrow(`"${app.id('second')}" builds on`);

  await app.stopWorker();
  const third = await app.begin('third', 'second');
  await app.listed('third');
  const { deleted, held } = await app.prune(EVERYTHING_ENDED);
  expect(deleted).toEqual([]);
  expect(held).toContainEqual({ run: app.id('second'), by: third.id });
  expect(held).toContainEqual({ run: app.id('first'), by: app.id('second') });

  await app.startWorker();
  expect(await third.result()).toMatchObject({ status: 'ok', output: 'Three' });
  await app.prune({ runs: ['first', 'second', 'third'].map(app.id) });
  expect(await app.stored()).toEqual([]);

  // The worker still has the transcript in memory, and must not bring it back.
  expect(await (await app.begin('fourth', 'third')).result()).toMatchObject({
    status: 'failed',
    reason: 'store_damaged',
  });
  expect(app.server.requests).toHaveLength(3);
});

test.concurrent('asks Temporal about a run whose opening is damaged', async () => {
  await using app = await startShop(() => ['One', 'Two']);
  await (await app.begin('first')).result();
  const second = await app.begin('second', 'first');
  await second.result();
  await app.listed('second');
  const key = (await app.client.temporal.workflow.getHandle(second.id).describe()).raw.workflowExecutionInfo!
    .firstRunId!;
  for (const name of await app.store.names(key)) await app.store.put(key, name, Buffer.from('damaged'));

  await expect(app.prune({ runs: [app.id('first')] })).rejects.toThrow('builds on');
  await app.prune(EVERYTHING_ENDED);
  expect(await app.stored()).toEqual([]);
});

test.concurrent('the command says what it would do, does it, and refuses a bare number', async () => {
  await using app = await startShop(() => []);
  await app.leftBehind('old');
  const env = { ...process.env, TEMPORAL_NAMESPACE: namespace, LOOPWRIGHT_STORE: app.settings.store as string };
  const loopwright = (...args: string[]) =>
    promisify(execFile)(process.execPath, [join(__dirname, '../../dist/cli/main.js'), 'prune', ...args], { env });

  await expect(loopwright('--older-than', '30')).rejects.toThrow('such as 12h or 30d');
  expect((await loopwright('--dry-run')).stdout).toBe(
    `Would delete ${app.id('old')}\nWould delete 1 run and keep 0.\n`,
  );
  expect(JSON.parse((await loopwright('--run', app.id('old'), '--json')).stdout).deleted).toEqual([app.id('old')]);
  expect(await app.stored()).toEqual([]);
});
