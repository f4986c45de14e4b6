// The floor that Temporal sets: a workflow that does nothing but answer.
import { Client } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { host } from './host';

host(async ({ address, taskQueue }) => {
  const connection = await NativeConnection.connect({ address });
  const worker = await Worker.create({ connection, taskQueue, workflowsPath: require.resolve('./empty.workflow') });
  void worker.run();
  const { workflow } = new Client({ connection });
  return {
    start: async (job) =>
      void (await workflow.start('empty', { workflowId: job, taskQueue, args: [job], requestEagerStart: true })),
    result: (job) => workflow.getHandle(job).result(),
  };
});
