// The worker and client of either peer. Given a file name as its argument, it writes the workflow bundle instead.
import { randomUUID } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { ExternalStorage, type Payload, StorageDriverClaim } from '@temporalio/common';
import type { SimplePlugin } from '@temporalio/plugin';
import { bundleWorkflowCode, NativeConnection, Worker } from '@temporalio/worker';
import { type Adapter, host, type Settings } from '../stage/host';
import { tools } from '../stage/tools';
import type { Request } from './workflow';

type PluginOf = (settings: Pick<Settings, 'modelUrl' | 'local' | 'watchful'>) => SimplePlugin;

export function hostPeer(workflowsPath: string, pluginOf: PluginOf): void {
  const bundleTo = process.argv[2];
  if (bundleTo) void bundle(workflowsPath, pluginOf({ modelUrl: 'http://127.0.0.1' }), bundleTo);
  else host((settings) => open(settings, pluginOf(settings)));
}

async function open(settings: Settings, plugin: SimplePlugin): Promise<Adapter> {
  const { address, taskQueue, eager, promptBytes, local, watchful } = settings;
  const offload = settings.offload && local === 'reads';
  const shared = { plugins: [plugin], dataConverter: offload ? { externalStorage: inFolder(settings.folder) } : {} };
  const connection = await NativeConnection.connect({ address });
  const workflowBundle = { codePath: settings.bundle! };
  const sticky = watchful ? { stickyQueueScheduleToStartTimeout: 2000 } : {};
  const worker = await Worker.create({
    ...shared,
    ...sticky,
    connection,
    taskQueue,
    workflowBundle,
    activities: tools,
  });
  void worker.run();
  const { workflow } = new Client({
    ...shared,
    connection: eager ? connection : await Connection.connect({ address }),
  });
  return {
    async start(job, task) {
      const request: Request = { task, promptBytes, local };
      const options = { requestEagerStart: eager, workflowTaskTimeout: watchful ? 8000 : undefined };
      await workflow.start('agent', { ...options, workflowId: job, taskQueue, args: [request] });
    },
    result: (job) => workflow.getHandle(job).result(),
    approve: (job) => workflow.getHandle(job).signal('approve'),
  };
}

async function bundle(workflowsPath: string, plugin: SimplePlugin, file: string): Promise<void> {
  const { code } = await bundleWorkflowCode({
    workflowsPath,
    plugins: [plugin],
    // Both SDKs import lazily, and a workflow bundle must be one file.
    webpackConfigHook: (config) => ({
      ...config,
      module: { ...config.module, parser: { javascript: { dynamicImportMode: 'eager' } } },
    }),
  });
  await writeFile(file, code);
}

/** Temporal ships drivers for S3 and GCS only. This one writes local files and never syncs them, which is faster. */
function inFolder(folder: string): ExternalStorage {
  const store = async ({ metadata, data }: Payload) => {
    const name = randomUUID();
    await writeFile(join(folder, name), data!);
    return new StorageDriverClaim({ name, encoding: Buffer.from(metadata!.encoding!).toString() });
  };
  const retrieve = async ({ claimData: { name, encoding } }: StorageDriverClaim): Promise<Payload> => ({
    metadata: { encoding: Buffer.from(encoding!) },
    data: await readFile(join(folder, name!)),
  });
  return new ExternalStorage({
    drivers: [
      {
        name: 'folder',
        type: 'folder',
        store: (_context, payloads) => Promise.all(payloads.map(store)),
        retrieve: (_context, claims) => Promise.all(claims.map(retrieve)),
      },
    ],
  });
}
