import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { serve } from '@hono/node-server';
import { Client } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import { DefaultLogger } from '@temporalio/worker';
import { connect } from '../../src/client';
import { codecHandler } from '../../src/encryption/codec-handler';
import { folderStore } from '../../src/store/folder';
import { scriptedModel } from '../../src/testing';
import { createWorker } from '../../src/worker';
import { afterFile, eventually, pendingOf, scratchFolder, startApp, textOf } from '../support/harness';
import { gzipCodec, newKey } from './codecs';
import { ownNamespace } from './namespace';
import { contentsOf, DONE, MARKER, shop } from './shop';

const namespace = ownNamespace();
const [oldKey, key] = [newKey(), newKey()];
const approval = { by: `${MARKER}-desk` };

// Temporal logs each task that a worker cannot decode, which some of these tests bring about.
jest.spyOn(DefaultLogger.prototype, 'error').mockImplementation();

/** All that Temporal holds of a run and its sub-agents, over every execution, as someone with no key sees it. */
async function rawRecordOf(app, workflowId: string, runId?: string): Promise<string> {
  const { workflowService, workflow } = new Client({ connection: app.client.temporal.connection, namespace });
  const description = await workflowService.describeWorkflowExecution({
    namespace,
    execution: { workflowId, runId },
  });
  const history = await workflow.getHandle(workflowId, runId).fetchHistory();
  const others = history.events!.flatMap((event) => {
    const earlier = event.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
    const child = event.childWorkflowExecutionStartedEventAttributes?.workflowExecution?.workflowId;
    return earlier ? rawRecordOf(app, workflowId, earlier) : child ? rawRecordOf(app, child) : [];
  });
  return [textOf(description), textOf(history), ...(await Promise.all(others))].join('\n');
}

const rawQuery = (app, workflowId: string, queryType: string) =>
  app.client.temporal.workflowService
    .queryWorkflow({ namespace, execution: { workflowId }, query: { queryType } })
    .then(textOf);

test.concurrent.each([
  { keys: 'no keys', before: [], after: [], readable: true },
  { keys: 'keys rotated in mid-run', before: [oldKey], after: [key, oldKey], readable: false },
])('with $keys, history, memos, details and the store are readable: $readable', async ({ before, after, readable }) => {
  await using app = await startApp({ namespace, ...shop().app, encryptionKeys: before, eventsPerExecution: 20 });
  const run = await app.start(`Refund the ${MARKER}`, { context: { user: MARKER } });
  const [{ requestId }] = await pendingOf(run);
  const whileWaiting = [await rawRecordOf(app, run.id), await rawQuery(app, run.id, '__temporal_workflow_metadata')];

  await app.startWorker(undefined, { encryptionKeys: after });
  const client = await connect({ ...app.settings, encryptionKeys: after });
  await client.run(run.id).send(`More ${MARKER}`);
  await client.run(run.id).approve(requestId, approval);
  expect(
    await client
      .run(run.id)
      .result()
      .finally(() => client.close()),
  ).toMatchObject(DONE);

  const atEnd = [await rawRecordOf(app, run.id), await contentsOf(folderStore(app.settings.store as string))];
  expect([...whileWaiting, ...atEnd].map((text) => text.includes(MARKER))).toEqual(Array(4).fill(readable));
});

test.concurrent("a workflow's own failures are encrypted, and still reach a client that has the key", async () => {
  await using app = await startApp({ namespace, ...shop().app, encryptionKeys: key });
  const run = await app.start();
  await pendingOf(run);
  await expect(run.approve(MARKER, approval)).rejects.toThrow(`No request "${MARKER}" is pending`);

  const payloads = [defaultPayloadConverter.toPayload({ requestId: MARKER, ...approval })];
  const { outcome } = await app.client.temporal.workflowService.updateWorkflowExecution({
    namespace,
    workflowExecution: { workflowId: run.id },
    request: { meta: { updateId: 'raw' }, input: { name: 'approve', args: { payloads } } },
  });
  expect(outcome?.failure?.message).toBe('Encoded failure');
  expect(textOf(outcome)).not.toContain(MARKER);
});

test.concurrent.each([
  { has: 'no key', encryptionKeys: [] },
  { has: 'another key', encryptionKeys: [oldKey] },
])('a worker with $has leaves an approved write to one that has the key', async ({ encryptionKeys }) => {
  const { app: options, refunds } = shop();
  const script = options.script.slice(2, 4);
  await using app = await startApp({ namespace, ...options, script, encryptionKeys: key });
  const run = await app.client.start('clerk', 'Go');
  const [{ requestId }] = await pendingOf(run);

  // This one decides but runs no activity, so the write goes to the worker that cannot read it.
  await app.startWorker(undefined, { temporal: { enableNonLocalActivities: false } });
  const stranger = await createWorker({ ...app.settings, encryptionKeys, agents: options.agents(scriptedModel([])) });
  await stranger.temporal.runUntil(async () => {
    await run.approve(requestId, approval);
    await eventually(async () => /activityTaskFailed.*this process lacks/.test(textOf(await app.history(run.id))));
  });
  expect(refunds).toEqual([]);

  await app.startWorker();
  expect(await run.result()).toMatchObject({ ...DONE, output: script[1] });
  expect(refunds).toHaveLength(1);
});

test.concurrent('a run waits while its only worker lacks the key', async () => {
  await using app = await startApp({ namespace, ...shop().app, script: ['Hello'], encryptionKeys: key });
  await app.startWorker(undefined, { encryptionKeys: [] });
  const run = await app.start();
  await eventually(async () => /workflowTaskFailed.*this process lacks/.test(textOf(await app.history(run.id))));
  await app.startWorker();
  expect(await run.result()).toMatchObject({ status: 'ok', output: 'Hello', usage: { retries: 0 } });
});

test.concurrent("Temporal's own CLI reads a result through the codec server", async () => {
  await using app = await startApp({ namespace, ...shop().app, script: [MARKER], encryptionKeys: key });
  const run = await app.start();
  await run.result();
  const fetch = codecHandler(app.client.settings.dataConverter);
  const server = serve({ fetch, hostname: '127.0.0.1', port: 0, overrideGlobalObjects: false });
  afterFile(() => server.close());
  await once(server, 'listening');
  const endpoint = `http://127.0.0.1:${(server.address() as any).port}/codec`;
  const args = ['workflow', 'result', '-n', namespace, '-w', run.id, '--codec-endpoint', endpoint];
  const { stdout } = await promisify(execFile)(process.env.TEMPORAL_CLI_PATH!, args, { env: process.env });
  expect(stdout).toContain(`"output":"${MARKER}"`);
});

// On its own, since bundling holds up every worker in the process.
test("the user's own codec and payload converter cover history and the store", async () => {
  const payloadConverterPath = join(__dirname, 'fixtures/payload-converter.js');
  await using app = await startApp({
    namespace,
    ...shop().app,
    dataConverter: { payloadConverterPath, payloadCodecs: [gzipCodec] },
  });
  const run = await app.start();
  await run.approve((await pendingOf(run))[0].requestId, approval);
  expect(await run.result()).toMatchObject(DONE);
  for (const text of [await rawRecordOf(app, run.id), await contentsOf(folderStore(app.settings.store as string))]) {
    expect(text).toContain('binary/gzip');
    expect(text).not.toContain(`A ${MARKER} note`);
  }
});

test('a prebuilt bundle that may leave failures readable is refused', async () => {
  const agents = shop().app.agents(scriptedModel([]));
  const temporal = { workflowBundle: { code: '' } };
  await expect(createWorker({ agents, store: scratchFolder(), encryptionKeys: key, temporal })).rejects.toThrow(
    'encodeCommonAttributes',
  );
});
