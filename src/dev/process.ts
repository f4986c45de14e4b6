import { spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { tail } from '../text';

export const LOOPBACK = '127.0.0.1';
const START_TIMEOUT_MS = 60_000;
const STOP_TIMEOUT_MS = 10_000;

// Its standard input closes when this process ends, however it ends.
const WATCHDOG = `process.stdin.resume().on('close', () => process.kill(Number(process.argv[1]), 'SIGINT'))`;

export interface ServerProcess {
  pid: number;
  /** Settles when the server has ended, for any reason, with the last of its output. */
  exited: Promise<string>;
  stop(signal?: NodeJS.Signals): Promise<void>;
}

/**
 * Starts a server and waits until it prints `ready`. It has a process group of its own, so a terminal's Ctrl-C
 * reaches only us and we choose when it stops. A watchdog stops it if we die first.
 */
export async function startServerProcess(
  program: string,
  args: string[],
  { ready, ...options }: { ready: RegExp } & Pick<SpawnOptions, 'env' | 'uid' | 'gid' | 'cwd'>,
): Promise<ServerProcess> {
  const apart = { detached: true, windowsHide: true };
  const child = spawn(program, args, { ...options, ...apart, stdio: ['ignore', 'pipe', 'pipe'] });
  await once(child, 'spawn');
  const pid = child.pid as number;
  const watchdog = spawn(process.execPath, ['-e', WATCHDOG, String(pid)], {
    ...apart,
    env: { ...process.env, NODE_OPTIONS: '' },
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  child.once('exit', () => watchdog.kill('SIGKILL'));

  let output = '';
  const exited = once(child, 'close').then(() => output.trim());
  const killAfter = async (ms: number, done: Promise<unknown>): Promise<void> => {
    const timer = setTimeout(() => child.kill('SIGKILL'), ms);
    await done.finally(() => clearTimeout(timer));
  };
  const started = new Promise<void>((resolve, reject) => {
    const listen = (chunk: Buffer): void => {
      output = tail(output + chunk.toString(), 4_000);
      if (ready.test(output)) resolve();
    };
    child.stdout.on('data', listen);
    child.stderr.on('data', listen);
    exited.then((said) => reject(new Error(`${program} did not start. ${said}`)), reject);
  });
  await killAfter(START_TIMEOUT_MS, started);

  async function stop(signal: NodeJS.Signals = 'SIGINT'): Promise<void> {
    child.kill(signal);
    await killAfter(STOP_TIMEOUT_MS, exited);
  }
  return { pid, exited, stop };
}

/** Checks that a loopback port is free, or with none given, finds one that is. */
export async function freePort(port = 0): Promise<number> {
  const server = createServer().listen(port, LOOPBACK);
  await once(server, 'listening').catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EADDRINUSE') throw error;
    const message = `Port ${port} is in use. Stop what listens there, or choose another port.`;
    throw Object.assign(new Error(message), { code: error.code });
  });
  const found = (server.address() as AddressInfo).port;
  await once(server.close(), 'close');
  return found;
}
