import { agentTool, defineAgent } from '../../src';
import { call } from '../../src/testing';
import { eventually, pendingOf, startApp } from '../support/harness';
import { write } from '../support/tools';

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
