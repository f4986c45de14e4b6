import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { NativeConnection } from '@temporalio/worker';
import { scriptedModel } from '../../src/testing';
import { createWorker } from '../../src/worker';
import { afterFile, eventually, startApp, textOf } from '../support/harness';
import { newKey } from './codecs';
import { ownNamespace } from './namespace';
import { DONE, MARKER, shop } from './shop';

const namespace = ownNamespace();
let connection: NativeConnection;
beforeAll(async () => {
  connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
  afterFile(() => connection.close());
});

test("a worker runs its own workflows and activities beside agents, and starts one as a workflow's child", async () => {
  const { app: options, refunds } = shop();
  await using app = await startApp({
    namespace,
    ...options,
    script: [...options.script, options.script[1], options.script[2]],
    connection,
    encryptionKeys: newKey(),
    temporal: {
      workflowsPath: join(__dirname, 'fixtures/workflows.ts'),
      activities: { readTicket: async (id: string) => `Ticket ${id} is about a ${MARKER}` },
    },
  });
  async function handleTicket() {
    const id = randomUUID();
    const { taskQueue } = app.settings;
    const ticket = await app.client.temporal.workflow.start('handleTicket', {
      workflowId: `own-${id}`,
      taskQueue,
      args: [id],
    });
    const run = app.client.run(id);
    const request = await eventually(() =>
      run.status().then(
        ({ pending }) => pending[0],
        () => undefined,
      ),
    );
    return { ticket, run, request };
  }

  const first = await handleTicket();
  expect((await first.run.status()).limits.time).toBeUndefined();
  await first.run.approve(first.request.requestId, { by: 'on-call' });
  expect(await first.ticket.result()).toMatchObject(DONE);
  expect(textOf(await first.ticket.fetchHistory())).not.toContain(MARKER);

  const second = await handleTicket();
  await second.ticket.terminate();
  await expect(second.run.result()).rejects.toMatchObject({ code: 'cancelled' });
  expect(refunds).toHaveLength(1);
});

test('a connection of your own may lead anywhere, so it needs a store', async () => {
  const agents = shop().app.agents(scriptedModel([]));
  await expect(createWorker({ agents, connection })).rejects.toThrow('Set LOOPWRIGHT_STORE');
});
