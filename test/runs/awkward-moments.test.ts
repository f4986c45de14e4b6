import { agentTool, defineAgent } from '../../src';
import { call, fault } from '../../src/testing';
import { eventually, pendingOf, startApp } from '../support/harness';
import { agentWith, read, write } from '../support/tools';

const by = 'on-call';

function startTeam(options = {}, onWaiting?: (request: any) => unknown) {
  const refund = write(undefined, { needsApproval: true });
  return startApp({
    ...options,
    script({ instructions, messages }) {
      const done = messages.filter(({ role }) => role === 'tool').length;
      if (instructions === 'Lead.') return done ? 'Done.' : call('clerk', { task: 'Refund both' });
      return done < 2 ? call('refund', { order: done }) : 'Refunded.';
    },
    agents: (model) => ({
      lead: defineAgent({
        model,
        instructions: 'Lead.',
        tools: { clerk: agentTool('clerk', { description: 'Pays' }) },
      }),
      clerk: defineAgent({ model, instructions: 'Clerk.', tools: { refund }, onWaiting }),
    }),
  });
}

async function approveBoth(run, told: () => number) {
  for (const count of [1, 2]) {
    await eventually(() => told() >= count, 20_000);
    const [{ requestId }] = await pendingOf(run);
    await run.approve(requestId, { by });
  }
  return run.result();
}

test.concurrent.each(['lead', 'clerk'] as const)(
  'a request that opens just as the run continues as new is still announced (%s)',
  async (agent) => {
    const told = new Set();
    await using app = await startTeam({ eventsPerExecution: 1 }, ({ requestId }) => told.add(requestId));
    expect(await approveBoth(await app.client.start(agent, 'Go'), () => told.size)).toMatchObject({ status: 'ok' });
  },
);

test.concurrent.each([
  ['waits for approval and its hook keeps failing', [call('pay')], { type: 'request_opened', step: 1 }],
  ['is parked', [call('report_incomplete')], { type: 'request_opened', step: 1 }],
  ['backs off', [fault(429, { retryAfterMs: 600_000 })], { type: 'attempt_failed', step: 0 }],
  ['waits to poll', [call('poll'), call('poll')], { type: 'model_replied', step: 2 }],
])('a run is cancelled while it %s', async (_, script, moment) => {
  const tools = { pay: write(undefined, { needsApproval: true }), poll: read(undefined, { pollEvery: '10m' }) };
  const agents = agentWith(tools, { onIncomplete: 'wait', onWaiting: () => Promise.reject(new Error('No chat')) });
  await using app = await startApp({ script, agents });
  const run = await app.start();
  for await (const { type, step } of run.events()) if (type === moment.type && step === moment.step) break;
  await run.cancel();
  await expect(run.result()).rejects.toMatchObject({ code: 'cancelled' });
  expect([(await run.status()).pending, tools.pay.runs]).toEqual([[], []]);
});

test.concurrent('a custom model that throws is not taken for a dead worker', async () => {
  const model = { name: 'own', provider: 'own', maxReplyTokens: 100, generate: () => Promise.reject(new Error('Bug')) };
  await using app = await startApp({ agents: () => agentWith({}, { budget: { retries: 1 } })(model) });
  expect(await (await app.start()).result()).toMatchObject({ missing: [expect.stringContaining('worker log')] });
});

// The Temporal UI offers every signal of a workflow in one list, the workflow's own included.
test.concurrent('no signal, whatever it carries, decides a request or blocks a run', async () => {
  const told = new Set();
  await using app = await startTeam({}, ({ requestId }) => told.add(requestId));
  const run = await app.client.start('lead', 'Go');
  const [{ requestId }] = await pendingOf(run);
  const payloads = [[], [null], ['yes'], [{ call: 1 }], [{ call: 1, requests: [{}] }], [{ requestId, decision: 'no' }]];
  for (const id of [run.id, `${run.id}.a1`]) {
    const handle = app.client.temporal.workflow.getHandle(id);
    for (const name of ['approve', 'reject', 'childWaiting', 'childCancelled', 'parentDecided']) {
      await Promise.all(payloads.map((args) => handle.signal(name, ...args)));
    }
  }
  expect(await approveBoth(run, () => told.size)).toMatchObject({ effects: [{ approvedBy: by }, { approvedBy: by }] });
});
