import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { Connection } from '@temporalio/client';
import { msToTs } from '@temporalio/common';
import { SEARCH_ATTRIBUTES } from '../contract';
import { LoopwrightError } from '../errors';
import { findTemporal } from './find-temporal';
import { freePort, LOOPBACK, type ServerProcess, startServerProcess } from './process';

/** Dynamic config that lifts the stock server's rate limits, one of which adds 50 ms to every hop. */
export const TUNING = {
  'history.transferProcessorMaxPollRPS': 10_000,
  'system.enableActivityEagerExecution': true,
  'frontend.rps': 100_000,
  'frontend.namespaceRPS': 100_000,
  'frontend.namespaceRPS.visibility': 1_000,
  'history.rps': 100_000,
  'matching.rps': 100_000,
  'frontend.persistenceMaxQPS': 100_000,
  'history.persistenceMaxQPS': 100_000,
  'matching.persistenceMaxQPS': 100_000,
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
};

export interface DevServerOptions {
  /** Default: any free port. */
  port?: number;
  /** Default: any free port. */
  uiPort?: number;
  /** Default: true. */
  ui?: boolean;
  /** Where the server keeps its state. Without it, the state is lost when the server stops. */
  dbFile?: string;
  /** `false` keeps Temporal's stock settings. */
  tuned?: boolean;
}

export interface DevServer extends ServerProcess {
  address: string;
  /** Absent with `ui: false`. */
  uiUrl: string | undefined;
}

/** Starts a real Temporal server on loopback, with 30 days' retention and Loopwright's search attributes. */
export async function startDevServer(options: DevServerOptions = {}): Promise<DevServer> {
  const program = await findTemporal();
  const { dbFile } = options;
  if (dbFile) await prepare(resolve(dbFile));
  const server = await launch(program, options);
  try {
    if (dbFile) await writeFile(ownerFile(dbFile), `${server.pid} ${server.address}`);
    await keepRunsFor30Days(server.address);
  } catch (error) {
    await server.stop();
    throw error;
  }
  return server;
}

const ownerFile = (dbFile: string): string => `${dbFile}.owner`;

/** Two servers on one file would keep taking its shards from each other. */
async function prepare(dbFile: string): Promise<void> {
  await mkdir(dirname(dbFile), { recursive: true, mode: 0o700 });
  const [pid, address = ''] = (await readFile(ownerFile(dbFile), 'utf8').catch(() => '')).split(' ');
  try {
    // A process id alone may have been given to another program since.
    process.kill(Number(pid || NaN), 0);
    await freePort(Number(address.split(':')[1]));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') return;
    throw new LoopwrightError(
      'invalid_setup',
      `The Temporal server at ${address} is using ${dbFile}. Stop it first, or use it.`,
    );
  }
}

async function launch(program: string, options: DevServerOptions, attempts = 3): Promise<DevServer> {
  const port = await freePort(options.port);
  const uiPort = options.ui === false ? undefined : await freePort(options.uiPort);
  const config = { 'frontend.enableServerVersionCheck': false, ...(options.tuned === false ? {} : TUNING) };
  const args = [
    `--ip=${LOOPBACK}`,
    `--port=${port}`,
    uiPort ? `--ui-port=${uiPort}` : '--headless',
    ...(options.dbFile ? [`--db-filename=${resolve(options.dbFile)}`] : []),
    ...Object.values(SEARCH_ATTRIBUTES).map((name) => `--search-attribute=${name}=Keyword`),
    ...Object.entries(config).map(([key, value]) => `--dynamic-config-value=${key}=${value}`),
  ];
  // The user's TEMPORAL_* settings describe some other server.
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('TEMPORAL_'));
  // Collecting garbage less often saves the server a tenth of its CPU.
  const env = { GOGC: '300', ...Object.fromEntries(inherited), TEMPORAL_VERSION_CHECK_DISABLED: '1' };
  try {
    const server = await startServerProcess(program, ['server', 'start-dev', ...args], { env, ready: /Metrics: / });
    return { ...server, address: `${LOOPBACK}:${port}`, uiUrl: uiPort ? `http://${LOOPBACK}:${uiPort}` : undefined };
  } catch (error) {
    // Another program can take a port between our check and the server's use of it, and a start can panic.
    if (attempts > 1 && /address already in use|panic|goroutine/.test(String(error)))
      return launch(program, options, attempts - 1);
    throw error;
  }
}

async function keepRunsFor30Days(address: string): Promise<void> {
  const connection = await Connection.connect({ address });
  try {
    const config = { workflowExecutionRetentionTtl: msToTs('30 days') };
    await connection.workflowService.updateNamespace({ namespace: 'default', config });
  } finally {
    await connection.close();
  }
}
