// One worker process of the chaos run, written as a user would write it.
import { randomUUID } from 'node:crypto';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { agentTool, defineAgent, defineTool, openaiModel, type ToolCall, ToolError } from 'loopwright';
import { createWorker } from 'loopwright/worker';
import { z } from 'zod';
import { PRICE } from './orders';
import type { ShopCall } from './shop';

const { SHOP_URL, BREAK_KEYS } = process.env;
const input = z.object({ item: z.string(), cents: z.number().int() });

async function post(path: string, body: object, signal?: AbortSignal): Promise<string> {
  const response = await fetch(`${SHOP_URL}/${path}`, { method: 'POST', body: JSON.stringify(body), signal });
  if (response.status === 409) throw new ToolError(await response.text());
  return response.text();
}

function shopTool(tool: string, options: { effect: 'read' | 'write'; idempotent?: true; needsApproval?: true }) {
  return defineTool({
    description: `${tool} an item`,
    input,
    ...options,
    run(given, { idempotencyKey, signal }) {
      // The classic mistake: a key that is new on every attempt.
      const key = BREAK_KEYS && options.idempotent ? randomUUID() : idempotencyKey;
      return post(
        'call',
        { tool, ...given, key, callId: idempotencyKey, began: Date.now(), pid: process.pid } satisfies ShopCall,
        signal,
      );
    },
  });
}

const reconcile = async (_: unknown, { idempotencyKey: key, signal }: ToolCall) =>
  (await post('settle', { key }, signal)) as 'done' | 'failed';

const tools = {
  lookUp: shopTool('lookUp', { effect: 'read' }),
  email: shopTool('email', { effect: 'write' }),
  ship: { ...shopTool('ship', { effect: 'write' }), reconcile },
  charge: shopTool('charge', { effect: 'write', idempotent: true }),
  refund: shopTool('refund', { effect: 'write', idempotent: true, needsApproval: true }),
};

const common = {
  model: openaiModel('scripted', { price: PRICE, maxReplyTokens: 300, idleTimeout: '4s' }),
  instructions: 'Handle the order.',
  tools,
  onWaiting: (request: object) => post('waiting', request),
};
const agents = {
  clerk: defineAgent({ ...common, tools: { ...tools, delegate: agentTool('helper', { description: 'Delegate' }) } }),
  /** Nobody answers it in time. */
  hasty: defineAgent({ ...common, approvalTimeout: '2s' }),
  helper: defineAgent(common),
};

// With no graceful shutdown, the watchdog's SIGINT ends this process at once if the harness dies.
Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });
void createWorker({ agents, eventsPerExecution: 30 }).then((worker) => {
  const running = worker.run();
  console.log('The worker is running.');
  return running;
});
