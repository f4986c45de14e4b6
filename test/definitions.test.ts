import { z } from 'zod';
import { agentTool, critic, defineAgent, openaiModel } from '../src';
import { createWorker } from '../src/worker';
import { read, write } from './support/tools';

const model = openaiModel('gpt-5-mini');
const unpriced = openaiModel('home-grown');
const agent = (options) => defineAgent({ model, instructions: 'Help.', ...options });

test.each([
  [{ model: 'gpt-5' }, /model: must be a model, such as openaiModel/],
  [{ instructions: undefined }, /instructions: must be text/],
  [{ maxSteps: 5 }, /no option "maxSteps". The options are model, instructions/],
  [{ budget: { steps: 0 } }, /budget.steps must be a whole number above zero.*unlimited/],
  [{ budget: { step: 5 } }, /budget.step is not a limit; use steps/],
  [{ budget: { time: '5' } }, /budget.time must be a duration such as "5m"/],
  [{ budget: { usd: NaN } }, /budget.usd must be above zero/],
  [{ model: unpriced, budget: { usd: 1 } }, /budget.usd: .*"home-grown" is unknown. Give the model a price/],
  [{ fallback: [unpriced], budget: { usd: 1 } }, /"home-grown" is unknown/],
  [{ verify: critic({ model: unpriced }), budget: { usd: 1 } }, /"home-grown" is unknown/],
  [{ tools: { ask: agentTool('cheap', { description: 'Asks' }) }, budget: { usd: 1 } }, /"home-grown" is unknown/],
  [{ approvalTimeout: 'soon' }, /approvalTimeout: must be a duration/],
  [{ compaction: { keep: 3 } }, /compaction: has no option "keep"/],
  [{ tools: [read()] }, /tools: must be an object of tools by name/],
  [{ tools: { get: { run() {} } } }, /tools.get: must be made by defineTool/],
  [{ tools: { 'get order': read() } }, /tools.get order: must be named with/],
  [{ tools: { read_artifact: read() } }, /built-in tool. Choose another/],
  [{ tools: { pay: write(undefined, { effect: undefined }) } }, /tools.pay.effect: must be 'read', or 'write'/],
  [{ tools: { pay: write(undefined, { needApproval: true }) } }, /tools.pay: has no option "needApproval"/],
  [{ tools: { get: read(undefined, { reconcile() {} }) } }, /tools.get.reconcile: is for writes/],
  [{ tools: { get: read(undefined, { input: z.string() }) } }, /tools.get.input: must be an object schema. Wrap it/],
  [{ tools: { get: read(undefined, { input: z.object({ day: z.date() }) }) } }, /tools.get.input: .*day/],
  [{ tools: { ask: agentTool('nobody', { description: 'Asks' }) } }, /tools.ask: names no agent.*support, cheap/],
])('a bad definition stops the worker from starting, naming agent, field and remedy: %#', async (options, message) => {
  const starting = createWorker({ agents: { support: agent(options), cheap: agent({ model: unpriced }) } });
  await expect(starting).rejects.toMatchObject({
    code: 'invalid_definition',
    message: expect.stringMatching(/^Agent "support"/),
  });
  await expect(starting).rejects.toThrow(message);
});

test('an unknown worker option is an error', async () => {
  await expect(createWorker({ agents: { support: agent({}) }, queue: 'x' } as any)).rejects.toThrow(
    /no option "queue".*taskQueue/,
  );
});
