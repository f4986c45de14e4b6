import { z } from 'zod';
import { agentTool, defineAgent, defineTool } from '../../src';
import { call } from '../../src/testing';
import { eventually, startApp } from '../support/harness';

const pay = defineTool({ description: 'Pay', input: z.object({}), effect: 'write', needsApproval: true, run() {} });

test.concurrent.each([
  { asker: 'a run', script: [call('pay'), 'Paid.'] },
  { asker: 'a sub-agent', script: [call('helper', { task: 'Pay' }), call('pay'), 'Paid.', 'Paid.'] },
])('a request that $asker opens just as it would continue as new still reaches people', async ({ script }) => {
  const heard: string[] = [];
  await using app = await startApp({
    script,
    // Every reply of the model takes history past this.
    eventsPerExecution: 8,
    agents: (model) => ({
      lead: defineAgent({
        model,
        instructions: 'Lead.',
        tools: { pay, helper: agentTool('helper', { description: 'Help' }) },
        onWaiting: ({ requestId }) => heard.push(requestId),
      }),
      helper: defineAgent({ model, instructions: 'Help.', tools: { pay } }),
    }),
  });
  const run = await app.start();
  await run.approve(await eventually(() => heard[0], 25_000), { by: 'on-call' });
  expect(await run.result()).toMatchObject({ status: 'ok', effects: [{ outcome: 'done', approvedBy: 'on-call' }] });
});
