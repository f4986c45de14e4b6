// The servers and processes of one benchmark.
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { startDevServer } from '../src/dev';
import { CONTESTANTS, type Entry, type Name } from './contestants';
import { Player } from './player';
import { programOf, ROOT, STAGE } from './setup';
import type { Host, Settings } from './stage/host';
import type { ScriptedModel } from './stage/model';
import { type Child, spawnChild } from './stage/rpc';

export interface LabOptions {
  quick?: boolean;
  rounds?: number;
  contestants?: Name[];
  /** The folder for CPU profiles of Loopwright's workers. */
  profile?: string;
}

export type ServerKind = 'memory' | 'disk' | 'stock';

export interface Entrance extends Partial<Settings> {
  server?: ServerKind;
  env?: Record<string, string>;
  nodeFlags?: string[];
}

/** A worker's queue and store, and a job of its own, for later measurements to come back to. */
interface Leftover {
  settings: Settings;
  job: string;
}

export class Lab {
  /** Runs that workloads made, by their number of steps or `'waiting'`. */
  readonly leftovers = new Map<number | 'waiting', Leftover>();
  /** Names what is being measured, in profiles. */
  topic = '';
  /** Beside the checkout, because the temporary folder may be in memory, where syncing costs nothing. */
  private readonly scratch: string;
  private readonly servers = new Map<ServerKind, Promise<{ address: string; client: Client }>>();
  private readonly players = new Set<Player>();
  private readonly cleanUps: (() => unknown)[] = [];
  private readonly model: Child<ScriptedModel> = spawnChild(join(STAGE, 'model.js'));

  constructor(readonly options: LabOptions) {
    mkdirSync(join(ROOT, '.loopwright'), { recursive: true });
    this.scratch = mkdtempSync(join(ROOT, '.loopwright/bench-'));
    process.once('exit', () => rmSync(this.scratch, { recursive: true, force: true, maxRetries: 5 }));
    this.defer(() => this.model.end('kill'));
  }

  size = <Size>(full: Size, quick: Size) => (this.options.quick ? quick : full);
  rounds = (usual: number) => this.options.rounds ?? this.size(usual, 1);
  defer = (cleanUp: () => unknown) => void this.cleanUps.push(cleanUp);

  server(kind: ServerKind = 'memory') {
    if (!this.servers.has(kind)) this.servers.set(kind, this.startServer(kind));
    return this.servers.get(kind)!;
  }

  /** Starts a contestant's process. Given an earlier one's settings, it takes over that one's queue and store. */
  async enter(name: Name, { server, env, nodeFlags = [], ...chosen }: Entrance = {}): Promise<Player> {
    const entry: Entry = CONTESTANTS[name];
    const { file, bundle } = programOf(entry.adapter);
    const folder = chosen.folder ?? mkdtempSync(join(this.scratch, `${name}-`));
    const { address } = await this.server(server);
    const modelUrl = await this.model.call('url');
    const usual = { address, taskQueue: basename(folder), modelUrl, folder, bundle, promptBytes: 10_000 };
    const settings = { ...usual, ...entry.settings, ...chosen };
    const execArgv = [...nodeFlags, ...this.profileFlags(name)];
    const began = performance.now();
    const child = spawnChild<Host>(file, { cwd: folder, execArgv, env: { ...environmentOf(settings), ...env } });
    this.defer(() => child.end('kill'));
    await within(60_000, child.call('open', settings));
    const player = new Player(name, settings, child, this.model, performance.now() - began);
    this.players.add(player);
    return player;
  }

  /** Ends every contestant's process. A profile is written only when its process exits by itself. */
  async dismiss(): Promise<void> {
    for (const { name, process } of this.players) {
      if (this.profileFlags(name).length) await within(30_000, process.call('stop')).catch(() => {});
      await process.end(this.profileFlags(name).length ? 'exit' : 'kill');
    }
    this.players.clear();
  }

  async close(): Promise<void> {
    for (const cleanUp of this.cleanUps.toReversed()) await cleanUp();
  }

  private async startServer(kind: ServerKind) {
    const dbFile = kind === 'disk' ? join(this.scratch, 'temporal.db') : undefined;
    const server = await startDevServer({ ui: false, tuned: kind !== 'stock', dbFile });
    this.defer(() => server.stop('SIGKILL'));
    const connection = await Connection.connect({ address: server.address });
    this.defer(() => connection.close());
    return { address: server.address, client: new Client({ connection }) };
  }

  private profileFlags(name: Name): string[] {
    const { profile } = this.options;
    if (!profile || CONTESTANTS[name].adapter !== 'loopwright') return [];
    return ['--cpu-prof', `--cpu-prof-dir=${resolve(profile, `${this.topic}.${name}`)}`];
  }
}

/** Nothing is inherited that could point a contestant at another server, store or model. */
export function environmentOf({ address, taskQueue, folder }: Settings): NodeJS.ProcessEnv {
  return {
    PATH: process.env.PATH,
    HOME: folder,
    TEMPORAL_ADDRESS: address,
    LOOPWRIGHT_TASK_QUEUE: taskQueue,
    OPENAI_AGENTS_DISABLE_TRACING: '1',
  };
}

export async function within<Value>(ms: number, work: Promise<Value>): Promise<Value> {
  const finished = new AbortController();
  const overdue = sleep(ms, undefined, finished).then(() => Promise.reject(new Error(`not done in ${ms / 1000} s`)));
  return Promise.race([work, overdue]).finally(() => finished.abort());
}

export async function until(holds: () => Promise<boolean>, limitMs = 60_000): Promise<void> {
  const deadline = Date.now() + limitMs;
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`no progress in ${limitMs / 1000} s`);
    await sleep(50);
  }
}
