// The worker processes. Only children that were started here are ever signalled.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ServerProcess, startServerProcess } from '../../src/dev/process';

const JITI = join(__dirname, '../../node_modules/jiti/lib/jiti-cli.mjs');
export const WORKERS = 3;

export class Fleet {
  /** Up, and not frozen. */
  readonly healthy = new Set<ServerProcess>();
  readonly #alive = new Set<ServerProcess>();

  constructor(
    private readonly env: NodeJS.ProcessEnv,
    private readonly onCrash: (lastWords: string) => void,
  ) {}

  async add(): Promise<void> {
    const options = { env: this.env, ready: /The worker is running/ };
    const worker = await startServerProcess(process.execPath, [JITI, join(__dirname, 'worker.ts')], options);
    this.#alive.add(worker);
    this.healthy.add(worker);
    void worker.exited.then((lastWords) => {
      this.healthy.delete(worker);
      if (this.#alive.delete(worker)) this.onCrash(lastWords);
    });
  }

  async kill(worker: ServerProcess): Promise<void> {
    this.healthy.delete(worker);
    this.#alive.delete(worker);
    await worker.stop('SIGKILL');
  }

  async freeze(worker: ServerProcess, ms: number, over: AbortSignal): Promise<void> {
    this.healthy.delete(worker);
    // The shell thaws the worker when its input closes, which it also does if this process dies.
    const freezer = spawn('sh', ['-c', 'kill -STOP "$0"; read _; kill -CONT "$0"', String(worker.pid)], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    const thawed = once(freezer, 'exit');
    await sleep(ms, undefined, { signal: over }).catch(() => {});
    freezer.stdin.end();
    await thawed;
    if (this.#alive.has(worker)) this.healthy.add(worker);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#alive].map((worker) => this.kill(worker)));
  }
}
