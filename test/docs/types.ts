// Compiled with the examples, never run: types must flow from the schemas, and mistakes must not compile.
import { defineAgent, defineTool, openaiModel } from 'loopwright';
import { connect } from 'loopwright/client';
import { z } from 'zod';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
const is =
  <Expected>() =>
  <Actual>(_actual: Actual, ..._same: Same<Actual, Expected> extends true ? [] : [never]) => {};

const model = openaiModel('gpt-5-mini');
const user = z.object({ userId: z.string() });

const refund = defineTool({
  description: 'Refund',
  input: z.object({ cents: z.string().transform(Number), note: z.string().default('') }),
  context: user,
  effect: 'write',
  needsApproval: ({ cents }, { context }) => cents > 5 && context.userId !== '',
  async run(input, { context }) {
    is<{ cents: number; note: string }>()(input);
    is<string>()(context.userId);
    return { receipt: 7 };
  },
  view: (output) => is<number>()(output.receipt),
});

// @ts-expect-error a tool must say what it does to the world
defineTool({ description: 'Look', input: z.object({}), run: () => 1 });
// @ts-expect-error the tool needs a context that this agent does not have
defineAgent({ model, instructions: '', tools: { refund } });

export const agents = {
  plain: defineAgent({ model, instructions: (input) => input.toUpperCase() }),
  typed: defineAgent({
    model,
    input: z.object({ ticket: z.number(), language: z.string().default('en') }),
    output: z.object({ reply: z.string(), due: z.string().transform((day) => new Date(day)) }),
    context: user,
    instructions: ({ language }, { userId }) => language + userId,
    tools: { refund },
    verify: ({ reply }, { input }) => reply.length > input.ticket,
  }),
};

const client = await connect<typeof agents>();
const text = await (await client.start('plain', 'Hello')).result();
if (text.status === 'ok') is<string>()(text.output);
// @ts-expect-error only an ok result has an output
void text.output;

const typed = await (await client.start('typed', { ticket: 1 }, { context: { userId: 'u1' } })).result();
if (typed.status === 'ok') is<{ reply: string; due: string }>()(typed.output);
if (typed.status === 'incomplete') is<string[]>()(typed.missing);
const later = await client.run<'plain'>('id').result();
if (later.status === 'ok') is<string>()(later.output);

// @ts-expect-error no such agent
await client.start('other', 'Hello');
// @ts-expect-error the input does not fit
await client.start('typed', 'Hello', { context: { userId: 'u1' } });
// @ts-expect-error the context is missing
await client.start('typed', { ticket: 1 });
