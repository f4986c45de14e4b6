// Which workflow code a worker loads. Converters and interceptors run inside the bundle, so they decide it.
import { join } from 'node:path';
import type { DataConverter } from '@temporalio/common';
import { Worker, type WorkerOptions } from '@temporalio/worker';
import { failureConverterPath } from './encryption/history';
import { LoopwrightError } from './errors';
import { keepHeapsSmall } from './heap';

/** Built with the package. The paths hold from `dist` and from `src`. */
const built = (name: string): string => join(__dirname, '../dist', name);
export const WORKFLOW_BUNDLE_PATH = built('workflow-bundle.js');

/**
 * Temporal starts a watchdog thread for every entry into the sandbox, some forty for a short run, to catch workflow code
 * that never yields. The prebuilt bundle holds no code of the user's, and goes without.
 */
class UnwatchedWorker extends Worker {
  protected static override createWorkflowCreator(
    ...[bundle, options, logger]: Parameters<typeof Worker.createWorkflowCreator>
  ) {
    return super.createWorkflowCreator(bundle, { ...options, isolateExecutionTimeoutMs: undefined as never }, logger);
  }
}

/** A Temporal worker with the workflow code that these options call for. */
export function createTemporalWorker(options: WorkerOptions): Promise<Worker> {
  const code = workflowCode(options, options.dataConverter ?? {});
  if (!code.workflowBundle) return Worker.create({ ...code, ...options });
  keepHeapsSmall();
  // The version names this code as well as Temporal's long digest would, and history has it three times a step.
  const { version } = require('../package.json') as { version: string };
  const buildId = options.workerDeploymentOptions ? undefined : `lw-${version}`;
  return UnwatchedWorker.create({ buildId, ...code, ...options });
}

type WorkflowCode = Pick<WorkerOptions, 'workflowBundle' | 'workflowsPath' | 'bundlerOptions'>;

export function workflowCode(own: Partial<WorkerOptions>, converter: DataConverter): WorkflowCode {
  const encrypts = converter.failureConverterPath === failureConverterPath();
  if (own.workflowBundle && encrypts) {
    throw new LoopwrightError(
      'invalid_setup',
      'Your workflowBundle may leave error messages unencrypted. Bundle it with a failureConverterPath whose ' +
        'converter has { encodeCommonAttributes: true }, and give that path in dataConverter too.',
    );
  }
  if (own.workflowBundle || own.workflowsPath) return {};
  const hasOwnConverter = converter.payloadConverterPath || (converter.failureConverterPath && !encrypts);
  if (hasOwnConverter || own.interceptors?.workflowModules?.length || own.bundlerOptions) {
    const workflowsPath = built('workflows/agent-run.js');
    return { workflowsPath, bundlerOptions: { preloadModules: [workflowsPath] } };
  }
  return { workflowBundle: { codePath: encrypts ? built('workflow-bundle-encrypted.js') : WORKFLOW_BUNDLE_PATH } };
}
