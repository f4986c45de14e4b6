import { spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { afterFile, eventually } from '../support/harness';

export const ROOT = join(__dirname, '../..');
export const AGENTS = join(__dirname, 'agents.ts');

/** Starts the built CLI. `done` gives its exit code and all that it said. */
export function launch(args: string[], { env, ...options }: SpawnOptions = {}) {
  const child = spawn(process.execPath, [join(ROOT, 'dist/cli/main.js'), ...args], {
    ...options,
    env: { ...process.env, ...env },
    stdio: 'pipe',
  });
  afterFile(() => child.kill('SIGKILL'));
  const said = { out: '', err: '' };
  child.stdout.setEncoding('utf8').on('data', (chunk) => (said.out += chunk));
  child.stderr.setEncoding('utf8').on('data', (chunk) => (said.err += chunk));
  const done = once(child, 'close').then(([code]) => ({ code, ...said }));
  const says = (text: string) =>
    eventually(() => {
      if ((said.out + said.err).includes(text)) return true;
      if (child.exitCode !== null && child.stderr.closed) throw new Error(`It ended without "${text}": ${said.err}`);
    });
  return { child, said, done, says };
}

export function expectOnlyText(...outputs: string[]) {
  for (const output of outputs) expect(output).not.toMatch(/(?!\n)[\p{Cc}\p{Bidi_Control}]/u);
}
