import { z } from 'zod';
import { agentTool, defineAgent, defineTool } from '../../src';
import { answer, call, scriptedModel, testRunner } from '../../src/testing';
import { CACHE_MODES, pendingOf, startApp, textOf } from '../support/harness';

function shop(model) {
  const refunds: unknown[] = [];
  const lookup = defineTool({
    description: 'Look up',
    input: z.object({ id: z.string() }),
    effect: 'read',
    run: ({ id }) => ({ id, notes: 'x '.repeat(900) }),
  });
  const refund = defineTool({
    description: 'Refund',
    input: z.object({ cents: z.number() }),
    effect: 'write',
    needsApproval: true,
    run: (input) => void refunds.push(input),
  });
  return {
    lead: defineAgent({
      model,
      instructions: 'Lead.',
      output: z.object({ reply: z.string() }),
      tools: { lookup, clerk: agentTool('clerk', { description: 'Refunds' }) },
    }),
    clerk: defineAgent({ model, instructions: 'Refund.', tools: { refund } }),
  };
}
const script = [
  call('lookup', { id: 'o1' }),
  call('clerk', { task: 'Refund o1' }),
  call('refund', { cents: 900 }),
  'Refunded.',
  answer({ reply: 'Done' }),
  answer({ reply: 'Five' }),
];
const refunded = {
  status: 'ok',
  output: { reply: 'Done' },
  usage: { steps: 5, toolCalls: 3 },
  effects: [{ tool: 'refund', input: { cents: 500 }, outcome: 'done' }],
};

test.each(CACHE_MODES)(
  'a read, a sub-agent, an edited approval and a follow-up, with the cache $cache',
  async ({ temporal }) => {
    await using app = await startApp({ script, agents: shop, temporal, eventsPerExecution: 12 });
    const run = await app.start();
    const [{ requestId }] = await pendingOf(run);
    await expect(run.approve(requestId, { by: 'on-call', input: { cents: 'five' } })).rejects.toThrow(/cents/);
    expect(await run.approve(requestId, { by: 'on-call', input: { cents: 500 } })).toMatchObject({ applied: true });
    expect(await run.result()).toMatchObject(refunded);
    expect(textOf(await app.history(run.id))).toContain('carried');

    const followUp = await app.start('How much?', { after: run.id });
    expect(await followUp.result()).toMatchObject({ status: 'ok', output: { reply: 'Five' } });
    expect(JSON.stringify(app.server.requests.at(-1)!.messages)).toContain('Refunded.');
    app.server.assertDone();
  },
);

test('the same run in process', async () => {
  const result = await testRunner(shop(scriptedModel(script))).run('lead', 'Go', {
    decide: () => ({ decision: 'approve', input: { cents: 500 } }),
  });
  expect(result).toMatchObject(refunded);
});
