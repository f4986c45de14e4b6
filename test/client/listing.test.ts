import { randomBytes, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '../../src/client';
import { figuresOf } from '../../src/stats';
import { folderStore } from '../../src/store/folder';
import { fault } from '../../src/testing';
import { ownNamespace } from '../infra/namespace';
import { afterFile, eventually, pendingOf, scratchFolder, startApp } from '../support/harness';
import { obey, office, REPORT } from './support';

const namespace = ownNamespace();
let app, client;
const ids = ({ runs }) => runs.map(({ id }) => id).sort();

beforeAll(async () => {
  let failed = false;
  const script = (request) =>
    request.messages[0].text === 'shaky' && !failed
      ? ((failed = true), fault(429, { retryAfterMs: 1 }))
      : obey(request);
  app = await startApp({ script, agents: office, eventsPerExecution: 14, namespace });
  afterFile(() => app[Symbol.asyncDispose]());
  client = app.client;
  const ended = (id, input, budget?) => app.start(input, { id, budget }).then((run) => run.result());
  const waiting = (id) => app.start('report refund1', { id }).then(pendingOf);
  await Promise.all([
    ended('long', 'report clerk:p1,report o2 o3'),
    ended('retried', 'shaky'),
    ended('short', 'o1 o2 o3', { steps: 2 }),
    client.start('nobody', 'Go', { id: 'unknown' }).then((run) => run.result()),
    ...['waits', 'cancelled', 'terminated'].map(waiting),
    client.temporal.workflow.start('agentRun', {
      workflowId: 'bare',
      taskQueue: randomUUID(),
      args: [{ agent: 'lead' }],
    }),
  ]);
  await client.run('cancelled').cancel();
  await client.temporal.workflow.getHandle('terminated').terminate();
  await eventually(async () => {
    const { runs } = await client.list({ children: true });
    return (
      runs.length === 9 &&
      runs
        .filter((run) => !run.endedAt)
        .map((run) => run.status)
        .sort()
        .join() === 'running,waiting'
    );
  });
});

describe('list', () => {
  test('shows each run once, with how it stands', async () => {
    const { runs, cursor } = await client.list();
    expect(cursor).toBeUndefined();
    expect(Object.fromEntries(runs.map(({ id, status }) => [id, status]))).toEqual({
      long: 'ok',
      retried: 'ok',
      short: 'incomplete',
      unknown: 'failed',
      waits: 'waiting',
      cancelled: 'cancelled',
      terminated: 'terminated',
      bare: 'running',
    });
    expect(runs).toHaveLength(8);
    const byId = Object.fromEntries(runs.map((run) => [run.id, run]));
    expect(byId.short).toMatchObject({ agent: 'lead', reason: 'budget', usage: { steps: 2 } });
    expect(byId.waits.pending).toMatchObject([{ tool: 'refund' }]);
    expect(byId.terminated.pending).toEqual([]);
    expect(byId.bare.agent).toBeUndefined();
    const { raw, runId } = await client.temporal.workflow.getHandle('long').describe();
    const first = await client.temporal.workflow.getHandle('long', raw.workflowExecutionInfo.firstRunId).describe();
    expect(first.runId).not.toBe(runId);
    expect(Math.abs(Date.parse(byId.long.startedAt) - first.startTime)).toBeLessThan(2);
  });

  test('filters by agent and status, and takes a name as text', async () => {
    expect(ids(await client.list({ status: 'ok' }))).toEqual(['long', 'retried']);
    expect(ids(await client.list({ status: 'waiting' }))).toEqual(['waits']);
    expect(ids(await client.list({ status: 'terminated' }))).toEqual(['terminated']);
    expect((await client.list({ agent: 'clerk', children: true })).runs).toMatchObject([
      { id: 'long.a2', parent: 'long' },
    ]);
    expect(await client.list({ agent: `the lead's "other" name` })).toEqual({ runs: [] });
    for (const options of [{ status: 'done' }, { limit: 0 }, { cursor: 'x' }, { page: 2 }]) {
      await expect(client.list(options)).rejects.toMatchObject({ code: 'invalid_input' });
    }
  });

  test.each([1, 2, 3])('pages through the same runs, %i at a time', async (limit) => {
    for (const filter of [{}, { agent: 'lead' }, { status: 'ok' }]) {
      const runs: any[] = [];
      let cursor;
      do {
        const page = await client.list({ ...filter, limit, cursor });
        expect(page.runs.length).toBeLessThanOrEqual(limit);
        runs.push(...page.runs);
        cursor = page.cursor;
      } while (cursor);
      expect(runs).toEqual((await client.list(filter)).runs);
    }
  });
});

describe('stats', () => {
  test('counts each agent’s runs', async () => {
    expect(await client.stats({ agent: 'lead', since: '1h' })).toMatchObject([
      {
        runs: 6,
        ended: 5,
        firstPass: 1,
        afterRetry: 1,
        retries: 1,
        asks: 3,
        reasons: { budget: 1 },
        rates: { success: 0.4 },
      },
    ]);
    const agents = async (options) => (await client.stats(options)).map(({ agent }) => agent);
    expect(await agents({})).toEqual(['(unknown)', 'lead', 'nobody']);
    expect(await agents({ children: true })).toContain('clerk');
    expect(await client.stats({ agent: 'lead', since: new Date() })).toMatchObject([{ runs: 1, ended: 0 }]);
    await expect(client.stats({ since: 'lately' })).rejects.toThrow(/24h/);
  });

  test('takes latency from ended runs only', () => {
    const run = (status, workingMs) => ({ status, usage: { workingMs, usd: 0.5 } as any });
    const ended = Array.from({ length: 20 }, (_, index) => run(index ? 'ok' : 'failed', 200 - index * 10));
    expect(figuresOf([...ended, run('waiting', 9000)])).toMatchObject({
      usd: 10.5,
      latencyMs: { p50: 100, p95: 190, max: 200 },
      rates: { error: 0.05, firstPass: 0.95 },
    });
    expect(figuresOf([]).rates).toBeUndefined();
  });
});

describe('artifact', () => {
  test('gives whole results, a sub-agent’s too', async () => {
    const run = client.run('long');
    expect(await run.artifact('a1')).toEqual({ id: 'a1', size: REPORT.length, offset: 0, text: REPORT });
    expect((await run.artifact('a2.a1')).text).toBe('found p1');
    expect((await run.artifact('a2.a2')).text).toBe(REPORT);
    for (const id of ['a9', 'a1.a1']) await expect(run.artifact(id)).rejects.toMatchObject({ code: 'not_found' });
    await expect(run.artifact('report')).rejects.toMatchObject({ code: 'invalid_input' });
  });

  test('gives a result that the model has not seen yet, and none for a call that waits', async () => {
    const run = await app.start('report+refund1');
    await pendingOf(run);
    expect((await run.artifact('a1')).text).toBe(REPORT);
    await expect(run.artifact('a2')).rejects.toMatchObject({ code: 'not_found' });
  });

  test('pages and searches', async () => {
    const run = client.run('long');
    const first = await run.artifact('a1', { limit: 8 });
    expect(first.text).toBe('line 0 🙂');
    expect(first.text + (await run.artifact('a1', { offset: first.nextOffset })).text).toBe(REPORT);
    const found = await run.artifact('a1', { search: 'line 2999' });
    expect(found.matches).toMatchObject([{ offset: REPORT.indexOf('line 2999') }]);
    const many = await run.artifact('a1', { search: 'line' });
    expect([many.matches.length, many.nextOffset]).toEqual([100, REPORT.indexOf('line 100')]);
  });

  test('names a missing or wrong store, and creates none', async () => {
    const [missing, other] = [join(scratchFolder(), 'absent'), scratchFolder()];
    await folderStore(other).id();
    for (const [store, problem] of [
      [missing, /no store in/],
      [other, /but this is store/],
    ] as const) {
      const reader = await connect({ ...app.settings, store });
      await expect(reader.run('long').artifact('a1')).rejects.toThrow(problem);
      await expect(reader.run('long').artifact('a1')).rejects.toThrow(/LOOPWRIGHT_STORE/);
      await reader.close();
    }
    expect(existsSync(missing)).toBe(false);
  });
});

test("another application's encrypted runs are left out of lists, but our own queue's are never passed over", async () => {
  const taskQueue = randomUUID();
  const encryptionKeys = randomBytes(32).toString('base64');
  const clients = await Promise.all([connect({ taskQueue, encryptionKeys }), connect({ taskQueue }), connect()]);
  const [owner, keyless, neighbour] = clients;
  const { id } = await owner.start('agent', 'Go');
  const idsFor = async (client) => (await client.list({ status: 'running', limit: 1000 })).runs.map((run) => run.id);
  await eventually(async () => (await idsFor(owner)).includes(id));

  expect(await idsFor(neighbour)).not.toContain(id);
  await expect(keyless.pending()).rejects.toThrow(/LOOPWRIGHT_ENCRYPTION_KEYS/);
  await owner.temporal.workflow.getHandle(id).terminate();
  await Promise.all(clients.map((client) => client.close()));
});
