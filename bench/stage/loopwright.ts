import { connect } from 'loopwright/client';
import { createWorker } from 'loopwright/worker';
import { agentsFor, outputOf } from './agents';
import { host } from './host';

// The address and task queue come from the environment, and the store is the default one, under the working folder.
host(async (settings) => {
  const agents = agentsFor(settings);
  const worker = await createWorker({ agents });
  const running = worker.run();
  const client = settings.eager ? worker.client : await connect<typeof agents>();
  return {
    start: async (id, task) => void (await client.start(settings.agent ?? 'clerk', task, { id })),
    result: async (id) => outputOf(await client.run(id).result()),
    async approve(id) {
      const [request] = (await client.run(id).status()).pending;
      await client.run(id).approve(request!.requestId, { by: 'on-call' });
    },
    stop: () => (worker.shutdown(), running),
  };
});
