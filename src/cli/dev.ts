// `loopwright dev`: a Temporal server, a worker and the console for one machine, with their state in .loopwright/.
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Agents } from '../agents/agent';
import type { RunEvent } from '../contract';
import { type DevServer, startDevServer } from '../dev';
import { LoopwrightError } from '../errors';
import type { Logger } from '../log';
import { RIGHTS, serve } from '../server';
import { readTokens } from '../server/callers';
import { DEFAULT_ADDRESS } from '../settings';
import { createWorker } from '../worker';
import { loadAgents } from './agents-file';
import { applyConnectionFlags, commandLine, type ConnectionFlags } from './connection';
import { eventLine } from './event-lines';
import { note, print } from './output';
import { table } from './table';
import { asLine, asText, paint } from './terminal';
import { installRuntime, workUntilStopped } from './worker-process';

export interface DevFlags extends ConnectionFlags {
  port: number;
  uiPort: number;
  consolePort?: number;
}

const STATE = '.loopwright';

export async function dev(file: string, flags: DevFlags): Promise<void> {
  if (flags.address !== undefined || flags.namespace !== undefined) {
    const message =
      'dev starts a server of its own: choose its port with --port, or use `loopwright worker` with yours.';
    throw new LoopwrightError('invalid_input', message);
  }
  const elsewhere = process.env.TEMPORAL_ADDRESS?.trim() || DEFAULT_ADDRESS;
  const agents = await loadAgents(file);
  // Only now, since the agents file may have loaded an env file.
  forgetOtherServers();
  installRuntime(logger);
  const server = await startServer(flags);
  try {
    process.env.TEMPORAL_ADDRESS = server.address;
    applyConnectionFlags({
      address: server.address === elsewhere ? undefined : server.address,
      taskQueue: flags.taskQueue,
    });
    await work(agents, server, flags.consolePort);
  } finally {
    await server.stop();
  }
}

async function work(agents: Agents, server: DevServer, port = 0): Promise<void> {
  const worker = await createWorker({ agents, logger, onEvent });
  const token = randomBytes(24).toString('base64url');
  const tokens = [...readTokens(process.env.LOOPWRIGHT_TOKENS), { name: 'dev', rights: RIGHTS, token }];
  const web = await serve({ client: worker.client, agents, tokens, port, temporalUi: server.uiUrl, logger });
  const links = [
    // Browsers never send the fragment, so the token reaches no log.
    ['Console', `${web.url}/#token=${token}`],
    ['Temporal', server.address],
    ['Temporal UI', server.uiUrl],
  ];
  const lost = server.exited.then((said) => {
    throw new Error(`The Temporal server has stopped. ${said}`);
  });
  await Promise.race([lost, workUntilStopped(worker, () => note(welcome(agents, links)))]).finally(web.close);
}

/** An API key, TLS settings or a profile describe some other server, and must not be applied to this one. */
function forgetOtherServers(): void {
  for (const name of Object.keys(process.env)) {
    if (name.startsWith('TEMPORAL_') && name !== 'TEMPORAL_CLI_PATH') delete process.env[name];
  }
  process.env.TEMPORAL_CONFIG_FILE = join(STATE, 'no-profiles.toml');
}

async function startServer({ port, uiPort }: DevFlags): Promise<DevServer> {
  mkdirSync(STATE, { recursive: true, mode: 0o700 });
  // Transcripts hold whatever users and tools said.
  writeFileSync(join(STATE, '.gitignore'), '*\n');
  claimState();
  note(paint('dim', 'Starting Temporal…'));
  return startDevServer({ port, uiPort, dbFile: join(STATE, 'temporal.db') }).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EADDRINUSE') throw error;
    const remedy = 'The options are --port and --ui-port. If that is your Temporal, use `loopwright worker` instead.';
    throw new LoopwrightError('invalid_setup', `${error.message} ${remedy}`);
  });
}

/** Two servers on one database would each take the other's work. */
function claimState(): void {
  const file = join(STATE, 'dev.pid');
  const holder = existsSync(file) ? Number(readFileSync(file, 'utf8')) : 0;
  if (holder > 0 && holder !== process.pid && isAlive(holder)) {
    const message = `loopwright dev already runs in this folder, as process ${holder}. Stop it, or if it is gone, delete ${file}.`;
    throw new LoopwrightError('invalid_setup', message);
  }
  writeFileSync(file, String(process.pid));
  process.once('exit', () => rmSync(file, { force: true }));
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

function welcome(agents: Agents, links: (string | undefined)[][]): string {
  const [name = '', first] = Object.entries(agents)[0] ?? [];
  const { input, context } = first as { input?: unknown; context?: unknown };
  const run = commandLine('run', name, input ? '{…}' : 'What can you do?') + (context ? " --context '{…}'" : '');
  return [
    asLine(`The worker is running: ${Object.keys(agents).join(', ')}.`),
    table(undefined, links),
    ['Try, in another terminal in this folder:', run, commandLine('pending'), commandLine('list')].join('\n  '),
    'Ctrl-C stops it. Open runs carry on at the next start.\n',
  ].join('\n\n');
}

const GENERATED_END = /(-[\da-f]{4})[\da-f]{4}(?:-[\da-f]{4}){3}-[\da-f]{12}/;
const SUB_AGENT = /\.a\d+$/;

function onEvent(event: RunEvent, { id }: { id: string }): void {
  // The root run repeats its sub-agents' requests.
  if (event.type.startsWith('request_') && SUB_AGENT.test(id)) return;
  print(eventLine(event, event.type === 'run_started' ? id : id.replace(GENERATED_END, '$1')));
  if (event.type === 'request_opened') print(`${' '.repeat(24)}${commandLine('approve', id, event.requestId)}`);
}

function say(fields: object, message: string): void {
  const { runId, error } = fields as { runId?: string; error?: string };
  const line = `${paint('red', asLine(message))}${runId ? ` [${asLine(runId)}]` : ''}`;
  note(error ? `${line}\n${asText(String(error)).replace(/^/gm, '    ')}` : line);
}

/** The event lines stand in for all but warnings and errors. */
const logger: Logger = { debug() {}, info() {}, warn: say, error: say };
