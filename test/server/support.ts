import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { agentTool, defineAgent, defineTool } from '../../src';
import { type Right, RIGHTS, serve } from '../../src/server';
import { call, reply } from '../../src/testing';
import { afterFile, startApp } from '../support/harness';

export const HOSTILE = `<img src=x onerror="document.title='pwned'"><b>bold</b> **strong** [link](/x) \x1b[31mred`;

const refund = (cents = 9000, note = 'Damaged') => call('refund', { orderId: 'o1', cents, note });

/** By the first word of the input. After its script, a run answers "Done.". */
const SCRIPTS = {
  answer: [],
  refund: [call('lookup', { id: 'o1' }), reply(refund(), { text: 'The book arrived damaged.' })],
  large: [refund(9000, `${'long '.repeat(400)}THE END`)],
  hostile: [
    call('lookup', { id: 'hostile' }),
    reply(refund(100, `${HOSTILE} 10\u202e24\u200b`), { text: HOSTILE }),
    HOSTILE,
  ],
  ask: [call('report_incomplete', { missing: ['Which order?'] })],
  wander: [call('lookup', { id: 'o1' }), call('lookup', { id: 'o2' })],
  ship: [call('ship', { orderId: 'o1' })],
  delegate: [call('clerk', { task: 'refund' })],
  hang: [reply('Never sent', { delayMs: Infinity })],
  talk: [reply(`Thinking ${'on '.repeat(2000)}`, { chunkDelayMs: 50 })],
  long: Array.from({ length: 3 }, (_, step) =>
    Array.from({ length: 80 }, (_, n) => call('lookup', { id: `o${step}-${n}` })),
  ),
};

function script({ messages, toolChoice }) {
  if (toolChoice === 'none') return undefined;
  const turns = SCRIPTS[messages[0].text.match(/\w+/g).find((word) => word in SCRIPTS)];
  return turns[messages.filter(({ role }) => role === 'assistant').length] ?? 'Done.';
}

/** A shop's agents behind a real server. Each right has a token with it alone, and one with all the others. */
export async function startShop(options = {}) {
  const refunds: any[] = [];
  const tools = {
    lookup: defineTool({
      description: 'Look up an order',
      input: z.object({ id: z.string() }),
      effect: 'read',
      run: ({ id }) => (id === 'hostile' ? HOSTILE : `Order ${id} was delivered.`),
    }),
    refund: defineTool({
      description: 'Refund an order',
      input: z.object({ orderId: z.string(), cents: z.int(), note: z.string() }),
      effect: 'write',
      needsApproval: true,
      run: (input) => void refunds.push(input),
    }),
    ship: defineTool({
      description: 'Ship an order',
      input: z.object({ orderId: z.string() }),
      effect: 'write',
      run: () => Promise.reject(new Error('The carrier hung up')),
    }),
  };
  let agents;
  const app = await startApp({
    script,
    ...options,
    agents: (model) =>
      (agents = {
        support: defineAgent({
          model,
          instructions: 'Help.',
          tools: { ...tools, clerk: agentTool('clerk', { description: 'Refunds' }) },
        }),
        clerk: defineAgent({ model, instructions: 'Refund.', tools }),
        triage: defineAgent({ model, instructions: 'Sort.', input: z.object({ topic: z.string() }) }),
      }),
  });
  const holders: [string, readonly Right[]][] = [
    ['on-call', RIGHTS],
    ...RIGHTS.map((right): [string, Right[]] => [`only-${right}`, [right]]),
    ...RIGHTS.map((right): [string, Right[]] => [`no-${right}`, RIGHTS.filter((other) => other !== right)]),
  ];
  const tokens = holders.map(([name, rights]) => ({ name, rights, token: randomBytes(24).toString('hex') }));
  const tokenOf = (name = 'on-call') => tokens.find((token) => token.name === name)!.token;
  const temporalUi = process.env.LOOPWRIGHT_TEST_UI!;
  const server = await serve({ client: app.client, agents, tokens, temporalUi, port: 0 });
  afterFile(() => app[Symbol.asyncDispose]());
  afterFile(() => server.close());

  /** A POST if there is a body. */
  const send = (path: string, { as, body, headers, ...init }: any = {}) =>
    fetch(`${server.url}/api${path}`, {
      method: body === undefined ? 'GET' : 'POST',
      headers: { authorization: `Bearer ${tokenOf(as)}`, 'content-type': 'application/json', ...headers },
      body: typeof body === 'object' ? JSON.stringify(body) : body,
      ...init,
    });
  async function ask(path: string, init?: object): Promise<{ status: number; body: any }> {
    const response = await send(path, init);
    return { status: response.status, body: await response.json() };
  }
  const start = async (input: string, more = {}): Promise<string> =>
    (await ask('/runs', { body: { agent: 'support', input, ...more } })).body.id;
  /** Starts a run, and waits until it has ended or needs a person. */
  async function settle(input: string, more = {}) {
    const id = await start(input, more);
    await app.client.run(id).result({ untilWaiting: true });
    return id;
  }
  return { ...app, agents, url: server.url, temporalUi, tokens, tokenOf, refunds, send, ask, start, settle };
}

export type Shop = Awaited<ReturnType<typeof startShop>>;
