import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { createJiti } from 'jiti';
import type { Agents } from '../agents/agent';
import { LoopwrightError } from '../errors';

/** Loads the `agents` that a TypeScript or JavaScript file exports, as an ES module or as CommonJS. */
export async function loadAgents(file: string): Promise<Agents> {
  const path = resolve(file);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile())
    throw new LoopwrightError('invalid_setup', `There is no file ${path}. Name the file that exports your agents.`);
  const { agents } = await createJiti(path, { tsconfigPaths: true })
    .import<{ agents?: Agents } | undefined>(path)
    .then((exported) => exported ?? {})
    .catch((cause: unknown) => {
      throw new LoopwrightError('invalid_definition', `${file} cannot be loaded. ${reasonFor(cause)}`, { cause });
    });
  if (agents) return agents;
  throw new LoopwrightError(
    'invalid_definition',
    `${file} does not export agents. Add: export const agents = { support: defineAgent(…) }`,
  );
}

/** The error, and where it is in the user's own code. */
function reasonFor(error: unknown): string {
  const { message = String(error), stack = '' } = (error ?? {}) as Partial<Error>;
  const missing = /^Cannot find (?:module|package) '((?:@[\w.-]+\/)?\w[\w.-]*)/.exec(message)?.[1];
  if (missing) return `The package ${missing} is not installed there. Run: npm install ${missing}`;
  const ours = resolve(__dirname, '..');
  const frame = stack
    .split('\n')
    .find((line) => /^\s+at .*:\d+/.test(line) && !/node_modules|node:/.test(line) && !line.includes(ours));
  return [message.trim(), frame].filter(Boolean).join('\n');
}
