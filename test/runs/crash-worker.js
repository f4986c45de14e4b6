// A worker whose tools call the test's shop, which can kill it at the worst moment.
const { defineAgent, defineTool, openaiModel } = require('loopwright');
const { createWorker } = require('loopwright/worker');
const { z } = require('zod');

const tool = (name, options) =>
  defineTool({
    description: name,
    input: z.object({}),
    async run(_, { idempotencyKey }) {
      const reply = await (await fetch(`${process.env.SHOP_URL}/${name}/${idempotencyKey}`)).text();
      if (reply === 'block') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5000);
      return reply;
    },
    ...options,
  });

const tools = {
  get: tool('get', { effect: 'read' }),
  pay: tool('pay', { effect: 'write' }),
  post: tool('post', { effect: 'write' }),
  put: tool('put', { effect: 'write', idempotent: true }),
};
const agents = { agent: defineAgent({ model: openaiModel('gpt-5-mini'), instructions: 'Help.', tools }) };

createWorker({ agents, temporal: JSON.parse(process.env.WORKER_OPTIONS) }).then((worker) => {
  const running = worker.run();
  console.error('The worker is running.');
  return running;
});
