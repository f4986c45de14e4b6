// What the server can do when it is given the agents: refuse an unfit start at once, and document each agent's input.
import type { z } from 'zod';
import type { Agent } from '../agents/agent';
import { parseInput, toJsonSchema } from '../models/schema';
import { oneLine } from '../text';
import { Refusal } from './refusals';

export type KnownAgents = Record<string, Pick<Agent, 'input' | 'context'>>;

const FIELDS = ['input', 'context'] as const;

export async function refuseUnfit(
  agents: KnownAgents,
  name: string,
  given: Record<'input' | 'context', unknown>,
): Promise<void> {
  const agent = Object.hasOwn(agents, name) && agents[name];
  if (!agent)
    throw new Refusal(
      'invalid_input',
      `There is no agent "${oneLine(name, 80)}". The agents are ${Object.keys(agents).join(', ')}.`,
    );
  for (const field of FIELDS) {
    const parsed = agent[field] && (await parseInput(agent[field], given[field] ?? undefined));
    if (parsed?.ok === false)
      throw new Refusal('invalid_input', `${field} does not fit the agent's schema: ${parsed.error}`);
  }
}

/** One JSON Schema for each agent, which narrows the schema of a start. */
export const startVariants = (agents: KnownAgents): object[] =>
  Object.entries(agents).map(([name, { input, context }]) => {
    // An `$id` keeps a recursive schema's references pointing into itself.
    const own = (field: string, schema: z.ZodType) => ({
      $id: `urn:loopwright:${encodeURIComponent(name)}:${field}`,
      ...toJsonSchema(schema),
    });
    return {
      title: name,
      properties: {
        agent: { const: name },
        input: input ? own('input', input) : { type: 'string' },
        context: context && own('context', context),
      },
    };
  });
