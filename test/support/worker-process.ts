import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';

export interface WorkerProcess {
  child: ChildProcess;
  exited: Promise<unknown[]>;
}

/** Starts a real worker process, and resolves once it says that it is running. */
export async function spawnWorker(args: string[], env: Record<string, string>): Promise<WorkerProcess> {
  const child = spawn(process.execPath, args, {
    cwd: join(__dirname, '../..'),
    env: { ...process.env, ...env },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const exited = once(child, 'exit');
  let said = '';
  await new Promise<void>((resolve, reject) => {
    child.stderr!.on('data', (chunk) => (said += chunk).includes('The worker is running') && resolve());
    void exited.then(() => reject(new Error(`The worker exited: ${said}`)));
  });
  return { child, exited };
}
