// `npm run fixtures`: records the kinds of run that the current format has no fixture for. See docs/upgrades.md.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { homedir, hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { gzipSync } from 'node:zlib';
import { Client, Connection } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { pino } from 'pino';
import { openaiModel, type Store } from 'loopwright';
import { connect, type LoopwrightClient } from 'loopwright/client';
import { FORMAT } from '../../src/contract';
import { startDevServer } from '../../src/dev';
import { loadSettings } from '../../dist/settings';
import { startModelServer } from 'loopwright/testing';
import { createWorker } from 'loopwright/worker';
import { type Fixture, folderFor, isEncrypted, KEY, storeWith } from './fixtures';
import { agentsFor, type Kind, KINDS } from './kinds';

async function main() {
  const { again } = parseArgs({ options: { again: { type: 'boolean' } } }).values;
  for (const name of Object.keys(process.env)) {
    if (/^(OPENAI|TEMPORAL|LOOPWRIGHT)_/.test(name) && name !== 'TEMPORAL_CLI_PATH') delete process.env[name];
  }
  process.env.TEMPORAL_CONFIG_FILE = join(__dirname, 'no-profiles.toml');
  Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });
  mkdirSync(folderFor(FORMAT), { recursive: true });
  const server = await startDevServer({ ui: false });
  try {
    for (const [id, kind] of Object.entries(KINDS)) {
      const file = join(folderFor(FORMAT), `${id}.json.gz`);
      if (existsSync(file) && !again) continue;
      writeFileSync(file, serialise(await record(server.address, id, kind)));
      console.log(`Recorded ${id}`);
    }
  } finally {
    await server.stop();
  }
}

async function record(address: string, id: string, kind: Kind): Promise<Fixture> {
  const [outputs, events]: string[][] = [[], []];
  const store = await storeWith([]);
  const settings = { address, store, taskQueue: id, encryptionKeys: isEncrypted(id) ? [KEY] : [] };
  const server = await startModelServer(kind.script);
  const worker = await createWorker({
    ...settings,
    agents: agentsFor(id, kind, openaiModel('gpt-5-mini', { baseURL: server.url, api: 'responses' }), outputs),
    eventsPerExecution: kind.eventsPerExecution,
    logger: pino({ level: 'silent' }),
    onEvent: (event) => events.push(JSON.stringify(event)),
    // The default identities hold the host's name.
    temporal: { identity: 'worker', shutdownGraceTime: 0, interceptors: kind.losesWorker && silentAtFirst() },
  });
  const running = worker.run();
  const connection = await Connection.connect({ address });
  const { dataConverter } = loadSettings(settings);
  const client = await connect({ ...settings, client: new Client({ connection, dataConverter, identity: 'client' }) });
  try {
    const played = await play(client, id, kind);
    if (!events.join().includes(kind.shows ?? '')) throw new Error(`The events of ${id} do not show ${kind.shows}`);
    return { id, ...played, outputs: [...outputs], objects: await objectsIn(store) };
  } finally {
    worker.shutdown();
    await running;
    await Promise.all([connection.close(), server.close()]);
  }
}

function silentAtFirst() {
  let taken = 0;
  const execute = async (input, next) => (taken++ === 0 ? sleep(9000) : next(input));
  return { activity: [() => ({ inbound: { execute } })] };
}

async function play(client: LoopwrightClient, id: string, { follows, drive, ends }: Kind) {
  const after = follows && `${id}-earlier`;
  if (after) await (await client.start(id, 'Handle the order.', { id: after })).result();
  const run = await client.start(id, `Handle the order for ${id}.`, { id, after });
  await drive?.(run, client);
  const inFlight = ends === 'running' || ends === 'waiting';
  const result = inFlight ? undefined : await run.result().catch(() => undefined);
  const executions = await Promise.all([id, after].map((each) => (each ? executionsOf(client.temporal, each) : [])));
  const { state, ending } = await run.status();
  const ended = ending ? ('reason' in ending ? ending.reason : ending.status) : state;
  if (ended !== ends) throw new Error(`${id} should be ${ends}, and is ${JSON.stringify(ending ?? state)}`);
  const handover = inFlight ? undefined : await client.temporal.workflow.getHandle(id).query<any>('handover');
  return { result, handover, executions: executions.flat() };
}

async function executionsOf(temporal: Client, workflowId: string, runId?: string): Promise<Fixture['executions']> {
  const history = await temporal.workflow.getHandle(workflowId, runId).fetchHistory();
  const others = (history.events ?? []).map((event) => {
    const earlier = event.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
    const child = event.childWorkflowExecutionStartedEventAttributes?.workflowExecution?.workflowId;
    return earlier ? executionsOf(temporal, workflowId, earlier) : child ? executionsOf(temporal, child) : [];
  });
  return [...(await Promise.all(others)).flat(), { workflowId, history: JSON.parse(historyToJSON(history)) }];
}

async function objectsIn(store: Store): Promise<Fixture['objects']> {
  const objects: Fixture['objects'] = {};
  for await (const run of store.runs()) {
    for (const name of await store.names(run)) {
      objects[`${run}/${name}`] = Buffer.from((await store.get(run, name))!).toString('base64');
    }
  }
  return objects;
}

/** Without stack traces, which hold this machine's paths. */
function serialise(fixture: Fixture): Buffer {
  const text = JSON.stringify(fixture, (key, value) => (key === 'stackTrace' ? undefined : value));
  const decoded = text.replace(/"[\w+/]{16,}=*"/g, (found) => found + Buffer.from(found, 'base64').toString());
  const leak = [`@${hostname()}`, process.cwd(), `${homedir()}/`].find((secret) => decoded.includes(secret));
  if (leak) throw new Error(`The fixture ${fixture.id} holds "${leak}"`);
  return gzipSync(text, { level: 9 });
}

void main();
