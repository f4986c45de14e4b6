import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { agentTool, defineAgent, ToolError } from '../../src';
import { answer, call, fault, reply } from '../../src/testing';
import { CACHE_MODES, eventually, pendingOf, startApp } from '../support/harness';
import { read, resultsIn, write } from '../support/tools';

const by = 'on-call';

/** A lead whose `clerk` tool is a sub-agent. Each has its own turns, picked by how far its transcript has come. */
function team({
  lead = [call('clerk', { task: 'Refund it' }), 'Done.'],
  clerk,
  tools = {},
  leadOptions = {},
  clerkOptions = {},
  ...options
}: any) {
  return startApp({
    ...options,
    script(request) {
      const turns = request.instructions.startsWith('Lead') ? lead : clerk;
      if (request.toolChoice === 'none') return undefined;
      return typeof turns === 'function'
        ? turns(request)
        : turns[request.messages.filter(({ role }) => role === 'assistant').length];
    },
    agents: (model) => ({
      lead: defineAgent({
        model,
        instructions: 'Lead.',
        tools: { ...tools, clerk: agentTool('clerk', { description: 'A clerk' }) },
        ...leadOptions,
      }),
      clerk: defineAgent({ model, instructions: 'Clerk.', tools, ...clerkOptions }),
    }),
  });
}
const statusOf = async (app, id) => (await app.client.temporal.workflow.getHandle(id).describe()).status.name;

test.concurrent.each(CACHE_MODES)(
  "a child's approval is edited on the root, and its effects and usage roll up (cache $cache)",
  async ({ temporal }) => {
    const refund = write(undefined, { needsApproval: true, input: z.object({ cents: z.number() }) });
    const onWaiting = jest.fn();
    await using app = await team({
      clerk: [call('refund', { cents: 900 }), 'Refunded.'],
      tools: { refund },
      leadOptions: { onWaiting },
      clerkOptions: { onWaiting },
      temporal,
      eventsPerExecution: 12,
    });
    const run = await app.start('A private matter', { context: { userId: 7 } });
    const [{ requestId, agent }] = await pendingOf(run);
    await eventually(() => onWaiting.mock.calls.length);
    await expect(app.client.run(`${run.id}.a1`).approve(requestId, { by })).rejects.toThrow(`root run, ${run.id}`);
    await run.approve(requestId, { by, input: { cents: 500 } });
    const result = await run.result();

    expect(agent).toBe('clerk');
    expect(onWaiting.mock.calls).toMatchObject([[{ runId: run.id, requestId }]]);
    expect(refund.runs).toMatchObject([[{ cents: 500 }, { context: { userId: 7 } }]]);
    expect(result).toMatchObject({
      status: 'ok',
      usage: { steps: 4, toolCalls: 2 },
      effects: [{ outcome: 'done', approvedBy: by, run: `${run.id}.a1` }],
    });
    expect(app.server.requests[1].messages).toEqual([{ role: 'user', text: 'Refund it' }]);
  },
);

test.concurrent("a sub-agent's own input and output schemas are the tool's", async () => {
  const clerkOptions = { input: z.object({ orderId: z.string() }), output: z.object({ cents: z.number() }) };
  await using app = await team({
    lead: [call('clerk', { task: 'x' }), call('clerk', { orderId: 'o1' }), 'Done.'],
    clerk: [answer({ cents: 5 })],
    clerkOptions,
  });
  await (await app.start()).result();
  expect(resultsIn(app.server.requests.at(-1))).toEqual([
    expect.stringContaining('orderId'),
    '{"status":"ok","output":{"cents":5}}',
  ]);
});

test.concurrent("a child's question is answered on the root", async () => {
  const clerk = [call('report_incomplete', { missing: ['Which order?'] }), 'It was o1.'];
  await using app = await team({ clerk, clerkOptions: { onIncomplete: 'wait' } });
  const run = await app.start();
  const [request] = await pendingOf(run);
  expect(request).toMatchObject({ kind: 'incomplete', reason: 'needs_input', missing: ['Which order?'] });
  await run.approve(request.requestId, { by, message: 'Order o1' });
  expect(await run.result()).toMatchObject({ status: 'ok', totals: { asks: 1 } });
  expect(app.server.requests[2].messages.at(-1)!.text).toContain('Order o1');
});

test.concurrent.each([
  [
    'an incomplete child is a result that the parent can act on',
    [call('report_incomplete', { nextStep: 'Ask' })],
    () => 'ok',
    undefined,
  ],
  [
    "a child's failed write stands for the parent",
    [call('pay'), 'Paid!'],
    () => Promise.reject(new ToolError('No')),
    'tool_failed',
  ],
  [
    "a child's unknown write stops the parent",
    [call('pay')],
    () => Promise.reject(new Error('reset')),
    'effect_unknown',
  ],
])('%s', async (_, clerk, pay, reason) => {
  await using app = await team({ clerk, tools: { pay: write(pay) } });
  expect((await (await app.start()).result()).reason).toBe(reason);
  expect(resultsIn(app.server.requests.at(-1))[0]).toContain('"status":"incomplete"');
});

test.concurrent('a write is not made again by another sub-agent, or by the parent', async () => {
  const pay = write();
  const lead = [call('clerk', { task: 'Pay' }), call('clerk', { task: 'Do pay' }), call('pay'), 'Done.'];
  await using app = await team({ lead, clerk: [call('pay'), 'Paid.'], tools: { pay } });
  expect((await (await app.start()).result()).effects).toHaveLength(1);
  expect(pay.runs).toHaveLength(1);
});

test.concurrent("a sub-agent's tool that only shares a name with its parent's is no repeat of it", async () => {
  const [mail, text] = ['Send a mail', 'Send a text'].map((description) => write(undefined, { description }));
  const lead = [call('send'), call('clerk', { task: 'Text it' }), 'Done.'];
  await using app = await team({
    lead,
    clerk: [call('send'), 'Sent.'],
    tools: { send: mail },
    clerkOptions: { tools: { send: text } },
  });
  await (await app.start()).result();
  expect([mail.runs.length, text.runs.length]).toEqual([1, 1]);
});

test.concurrent('F7: eight sub-agents at once, some failing, stay within one budget', async () => {
  const billed = { tokens: 0, calls: 0 };
  const arrived = new Set();
  async function clerk({ messages, maxOutputTokens, index }) {
    arrived.add(messages[0].text);
    await eventually(() => arrived.size === 8);
    if (messages.length > 1 && /[0-2]/.test(messages[0].text)) return fault('invalid');
    const usage = { inputTokens: 100, outputTokens: Math.min(1500, maxOutputTokens) };
    billed.tokens += usage.inputTokens + usage.outputTokens;
    billed.calls += 1;
    return reply(call('get', { index }), { usage });
  }
  const usage = { inputTokens: 100, outputTokens: 100 };
  const lead = [
    reply(
      Array.from({ length: 8 }, (_, n) => call('clerk', { task: `Part ${n}` })),
      { usage },
    ),
    reply('Done.', { usage }),
  ];
  await using app = await team({
    lead,
    clerk,
    tools: { get: read() },
    leadOptions: { budget: { tokens: 40_000, steps: 100 } },
  });
  const result = await (await app.start()).result();

  expect(result).toMatchObject({ status: 'ok', usage: { steps: billed.calls + 2 } });
  expect(result.usage.inputTokens + result.usage.outputTokens).toBe(billed.tokens + 400);
  expect(billed.tokens + 400).toBeLessThanOrEqual(40_000);
  expect(resultsIn(app.server.requests.at(-1)).map((text) => JSON.parse(text).reason)).toEqual([
    ...Array(3).fill('model_error'),
    ...Array(5).fill('budget'),
  ]);
});

test.concurrent("cancellation flows down, and the child's write and usage still roll up", async () => {
  const pay = write(() => sleep(2000, 'Paid'));
  await using app = await team({ clerk: [call('pay'), 'Paid.'], tools: { pay } });
  const run = await app.start();
  await eventually(() => pay.runs[0]);
  await run.cancel();
  await expect(run.result()).rejects.toMatchObject({ code: 'cancelled' });
  expect(await statusOf(app, `${run.id}.a1`)).toBe('CANCELLED');
  expect(await run.status()).toMatchObject({ usage: { steps: 2 }, effects: [{ tool: 'pay', outcome: 'done' }] });
});

test.concurrent('what a terminated child did is unknown', async () => {
  await using app = await team({ clerk: [call('pay')], tools: { pay: write(undefined, { needsApproval: true }) } });
  const run = await app.start();
  await pendingOf(run);
  await app.client.temporal.workflow.getHandle(`${run.id}.a1`).terminate();
  expect(await run.result()).toMatchObject({
    reason: 'effect_unknown',
    effects: [{ tool: 'clerk', outcome: 'unknown' }],
  });
});

test.concurrent("a child's request expires", async () => {
  await using app = await team({
    clerk: [call('pay')],
    tools: { pay: write(undefined, { needsApproval: true }) },
    clerkOptions: { approvalTimeout: 500 },
  });
  const result = await (await app.start()).result();
  expect(result).toMatchObject({ status: 'incomplete', reason: 'approval_expired', effects: [] });
});

test.concurrent('depth is bounded', async () => {
  const names = ['a', 'b', 'c', 'd', 'e', 'f', 'g'];
  const link = (model, to) =>
    defineAgent({ model, instructions: to, tools: { next: agentTool(to, { description: 'The next' }) } });
  await using app = await startApp({
    script: ({ messages }) => (messages.length > 1 ? 'Done.' : call('next', { task: 'Go on' })),
    agents: (model) => Object.fromEntries(names.map((name, index) => [name, link(model, names[index + 1] ?? 'a')])),
  });
  expect((await (await app.start()).result()).status).toBe('ok');
  expect(new Set(app.server.requests.map(({ instructions }) => instructions)).size).toBe(5);
  expect(resultsIn(app.server.requests[5])[0]).toContain('may nest 4 deep');
});
