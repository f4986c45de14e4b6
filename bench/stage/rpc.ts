// Method calls from the benchmark to its child processes, over Node's IPC channel.
import { fork, type ForkOptions } from 'node:child_process';
import { once } from 'node:events';

type Methods = Record<string, (...args: never[]) => unknown>;
interface Reply {
  id: number;
  value?: unknown;
  error?: string;
}

export interface Child<Api extends Methods> {
  call<Name extends keyof Api>(method: Name, ...args: Parameters<Api[Name]>): Promise<Awaited<ReturnType<Api[Name]>>>;
  /** Resolves once the process is gone. */
  end(how: 'exit' | 'kill'): Promise<void>;
}

/** In the child. It ends with its parent, so an interrupted benchmark leaves nothing running. */
export function serve(api: Methods): void {
  process.on('disconnect', () => process.exit());
  process.on('message', async ({ id, method, args }: { id: number; method: string; args: never[] }) => {
    try {
      process.send!({ id, value: await api[method]!(...args) });
    } catch (error) {
      process.send!({ id, error: explain(error) });
    }
  });
}

export function spawnChild<Api extends Methods>(file: string, options: ForkOptions = {}): Child<Api> {
  const child = fork(file, { execArgv: [], ...options, stdio: ['ignore', 'ignore', 'pipe', 'ipc'] });
  let output = '';
  child.stderr!.on('data', (text) => (output = (output + text).slice(-2000)));
  const exited = once(child, 'exit');
  const waiting = new Map<number, (reply: Reply) => void>();
  child.on('message', (reply: Reply) => waiting.get(reply.id)!(reply));
  let calls = 0;

  return {
    async call(method, ...args) {
      const id = ++calls;
      const replied = new Promise<Reply>((resolve) => waiting.set(id, resolve));
      // A failed send means the process is gone, which `exited` reports.
      child.send({ id, method, args }, () => {});
      const died = exited.then(([code, signal]): Reply => ({
        id,
        error: `process died (${signal ?? code})\n${output}`,
      }));
      const { value, error } = await Promise.race([replied, died]);
      waiting.delete(id);
      if (error !== undefined) throw new Error(error);
      return value as never;
    },
    async end(how) {
      if (how === 'exit' && child.connected) child.disconnect();
      else child.kill('SIGKILL');
      await exited;
    },
  };
}

function explain(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const cause = error.cause ? explain(error.cause) : error.message;
  return (cause === error.message ? cause : `${error.message}: ${cause}`).replace(/\.$/, '');
}
