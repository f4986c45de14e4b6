import { z } from 'zod';
import { agentTool, defineAgent, defineTool, type Model } from '../../src';
import { call } from '../../src/testing';

/** In every text that passes through these runs. */
export const MARKER = 'tangerine';

/** A lead that reads a long note, and hands a refund that needs approval to a clerk. */
export function shop() {
  const refunds: unknown[] = [];
  const input = z.object({ order: z.string() });
  const lookup = defineTool({
    description: 'Look up an order',
    input,
    effect: 'read',
    run: () => `A ${MARKER} note. `.repeat(1_000),
  });
  const refund = defineTool({
    description: 'Refund an order',
    input,
    effect: 'write',
    needsApproval: true,
    run: (given) => (refunds.push(given), `Refunded the ${MARKER}`),
  });
  const agents = (model: Model) => ({
    lead: defineAgent({
      model,
      instructions: `Lead, ${MARKER}.`,
      tools: { lookup, clerk: agentTool('clerk', { description: 'Refunds' }) },
    }),
    clerk: defineAgent({ model, instructions: `Refund, ${MARKER}.`, tools: { refund } }),
  });
  const script = [
    call('lookup', { order: MARKER }),
    call('clerk', { task: `Refund the ${MARKER}` }),
    call('refund', { order: MARKER }),
    `The ${MARKER} is refunded.`,
    `All done, ${MARKER}.`,
  ];
  return { refunds, app: { agents, script } };
}

export const DONE = {
  status: 'ok',
  output: `All done, ${MARKER}.`,
  usage: { retries: 0 },
  effects: [{ tool: 'refund', outcome: 'done' }],
};

/** Every run, name and byte of a store, as text. */
export async function contentsOf(store) {
  let text = '';
  for await (const run of store.runs()) {
    for (const name of await store.names(run)) text += `${run}/${name} ${Buffer.from(await store.get(run, name))}\n`;
  }
  return text;
}
