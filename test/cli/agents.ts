// Loaded by the CLI under test. The input is the script: each word is one tool call, and then the agent answers.
import { existsSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { agentTool, defineAgent, defineTool } from 'loopwright';
import { call, reply, scriptedModel } from 'loopwright/testing';
import { z } from 'zod';

const ESCAPES = '\u001b[2J\u009b31m\u202e\rforged';

const tool = (options) => defineTool({ description: 'A tool', input: z.object({ id: z.string() }), ...options });
const tools = {
  lookup: tool({ effect: 'read', run: ({ id }) => `found ${id}` }),
  log: tool({ effect: 'read', run: () => `${ESCAPES}\n${'a line of the log\n'.repeat(20_000)}the end` }),
  refund: tool({ effect: 'write', needsApproval: true, run: () => 'refunded' }),
  charge: tool({ effect: 'write', run: () => Promise.reject(new Error('The line dropped')) }),
  // Says that it has begun, and ends when it is told to.
  ship: tool({
    effect: 'write',
    async run({ id }) {
      writeFileSync(`${id}.began`, '');
      while (!existsSync(`${id}.go`)) await sleep(25);
    },
  }),
};

const model = scriptedModel(({ messages, toolChoice }: any) => {
  if (toolChoice === 'none') return undefined;
  const { text } = messages[0];
  const words = (/^\{"task"/.test(text) ? JSON.parse(text).task : text).split(' ');
  const word = words[messages.filter(({ role }) => role === 'assistant').length] ?? '';
  const [name, id = '1'] = word.split(':');
  if (name in tools) return call(name, { id: id === 'escapes' ? ESCAPES : id });
  if (name === 'clerk') return call('clerk', { task: id });
  if (name === 'escapes') return ESCAPES;
  if (name === 'slowly') return reply(`${'and so on '.repeat(8)}\nto the ${ESCAPES} end`, { chunkDelayMs: 50 });
  return `Heard: ${messages.findLast(({ role }) => role === 'user').text}`;
});

export const agents = {
  support: defineAgent({
    model,
    instructions: 'Help.',
    tools: { ...tools, clerk: agentTool('clerk', { description: 'Helps' }) },
  }),
  clerk: defineAgent({ model, instructions: 'Help.', tools }),
};
