import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { type Agents, type Model, openaiModel, type OpenAIModelOptions } from '../../src';
import { connect } from '../../src/client';
import { type Script, startModelServer } from '../../src/testing';
import { createWorker, type CreateWorkerOptions } from '../../src/worker';

Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });

/** With the cache off, every step replays the whole history. */
export const CACHE_MODES = [
  { cache: 'on', temporal: {} },
  { cache: 'off', temporal: { maxCachedWorkflows: 0 } },
];

const cleanUps: (() => unknown)[] = [];
/** Runs when the test file is done, latest first. */
export const afterFile = (cleanUp: () => unknown) => void cleanUps.push(cleanUp);
afterAll(async () => {
  for (const cleanUp of cleanUps.toReversed()) await cleanUp();
});

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'loopwright-'));
  afterFile(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Waits for a truthy value. */
export async function eventually<T>(look: () => T | Promise<T>, ms = 45_000): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + ms; Date.now() < deadline; await sleep(25)) {
    const value = await look();
    if (value) return value;
  }
  throw new Error(`Still waiting after ${ms} ms for ${look}`);
}

type WorkerOptions = Omit<CreateWorkerOptions<Agents>, 'agents'>;

export interface AppOptions<A> extends WorkerOptions {
  script?: Script;
  agents: (model: Model) => A;
  modelOptions?: OpenAIModelOptions;
}

/** A scripted model server, a worker and a client, on a task queue and store of their own. Use with `await using`. */
export async function startApp<A extends Agents>({ script = [], agents, modelOptions, ...options }: AppOptions<A>) {
  const server = await startModelServer(script);
  const model = openaiModel('gpt-5-mini', { baseURL: server.url, ...modelOptions });
  const {
    address,
    namespace,
    encryptionKeys,
    dataConverter,
    taskQueue = randomUUID(),
    store = scratchFolder(),
  } = options;
  const settings = { address, namespace, encryptionKeys, dataConverter, taskQueue, store };
  const logs: Record<string, any>[] = [];
  const record = (fields: object, message: string) => void logs.push({ ...fields, message });
  const logger = { debug: record, info: record, warn: record, error: record };

  let stopWorker = async () => {};
  async function startWorker(deployed: (model: Model) => Agents = agents, overrides: WorkerOptions = {}) {
    await stopWorker();
    const given = { ...options, ...settings, ...overrides };
    const worker = await createWorker({
      logger,
      ...given,
      temporal: { shutdownGraceTime: 0, ...given.temporal },
      agents: deployed(model),
    });
    const running = worker.run();
    stopWorker = () => (worker.shutdown(), running);
  }
  await startWorker();
  const client = await connect<A>(settings);

  return {
    client,
    /** `server.requests` holds what the model was sent. */
    server,
    settings,
    logs,
    /** Replaces the worker, as a redeploy would. */
    startWorker,
    stopWorker: () => stopWorker(),
    /** Starts a run of the first agent. */
    start: (input: unknown = 'Go', startOptions = {}) =>
      (client as any).start(Object.keys(agents(model))[0], input, startOptions),
    history: (id: string) => client.temporal.workflow.getHandle(id).fetchHistory(),
    async [Symbol.asyncDispose]() {
      await stopWorker();
      await Promise.all([client.close(), server.close()]);
    },
  };
}

/** The requests of a run, once it waits for at least so many. */
export const pendingOf = (run: { status(): Promise<any> }, count = 1): Promise<any[]> =>
  eventually(async () => {
    const { pending } = await run.status();
    return pending.length >= count && pending;
  });

/** A history as text, with its payloads decoded from bytes. */
export const textOf = (history: unknown): string =>
  JSON.stringify(history, function (this: any, key, value) {
    const raw = this[key];
    if (ArrayBuffer.isView(raw)) return Buffer.from(raw as Uint8Array).toString();
    // Protobuf's own toJSON would turn the bytes into base64.
    return raw?.toJSON && !Array.isArray(raw) ? { ...raw } : value;
  });
