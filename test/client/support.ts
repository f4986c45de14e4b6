import { z } from 'zod';
import { agentTool, defineAgent, defineTool } from '../../src';
import { call } from '../../src/testing';

export const REPORT = Array.from({ length: 3000 }, (_, line) => `line ${line} 🙂`).join('\n');

export function office(model) {
  const tool = (options) => defineTool({ description: 'A tool', input: z.object({ id: z.string() }), ...options });
  const tools = {
    lookup: tool({ effect: 'read', run: ({ id }) => (id === 'report' ? REPORT : `found ${id}`) }),
    refund: tool({ effect: 'write', needsApproval: true, run: () => 'refunded' }),
  };
  return {
    lead: defineAgent({
      model,
      instructions: 'Lead.',
      tools: { ...tools, clerk: agentTool('clerk', { description: 'Helps' }) },
    }),
    clerk: defineAgent({ model, instructions: 'Help.', tools }),
  };
}

/** The input is the script: each word is a step, `+` joins calls, and `clerk:a,b` hands `a b` to a sub-agent. */
export function obey({ messages }) {
  const { text } = messages[0];
  const words = (text.startsWith('{') ? JSON.parse(text).task : text).split(' ');
  const word = words[messages.filter(({ role }) => role === 'assistant').length];
  if (!word) return 'Done.';
  return word.split('+').map((part) => {
    if (part.startsWith('clerk:')) return call('clerk', { task: part.slice(6).replaceAll(',', ' ') });
    return call(part.startsWith('refund') ? 'refund' : 'lookup', { id: part });
  });
}

export async function all<T>(events: AsyncIterable<T>): Promise<any[]> {
  const list: T[] = [];
  for await (const event of events) list.push(event);
  return list;
}

export const names = (events) => events.map(({ runId, seq }) => `${runId} ${seq}`);
