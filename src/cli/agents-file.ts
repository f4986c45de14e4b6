import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { createJiti } from 'jiti';
import type { Agents } from '../agents/agent';
import { LoopwrightError } from '../errors';

/** Loads the `agents` that a TypeScript or JavaScript file exports. */
export async function loadAgents(file: string): Promise<Agents> {
  const path = resolve(file);
  if (!existsSync(path))
    throw new LoopwrightError('invalid_setup', `There is no file ${path}. Name the file that exports your agents.`);
  const { agents } = await createJiti(path).import<{ agents?: Agents }>(path);
  if (agents) return agents;
  throw new LoopwrightError(
    'invalid_definition',
    `${file} does not export agents. Add: export const agents = { support: defineAgent(…) }`,
  );
}
