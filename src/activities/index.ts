// Binds the activities to Temporal.
import { Context } from '@temporalio/activity';
import { describeError } from '../log';
import type { Activities } from '../workflows/activities';
import { callModel } from './call-model';
import { notify, verify } from './hooks';
import type { Host, Job } from './host';
import { knownFor } from './known';
import { checkEdit } from './plan-calls';
import { recall } from './recall';
import { runTool } from './run-tool';

/** Cancellation arrives with a heartbeat, so this is also how long it can take. Shorter activities send none. */
export const HEARTBEAT_MS = 2000;

export function createActivities(host: Host): Activities {
  const bind =
    <Task extends object, Outcome>(activity: (host: Host, task: Task, job: Job) => Promise<Outcome>) =>
    async (task: Task): Promise<Outcome> => {
      const context = Context.current();
      const job = {
        runId: context.info.workflowExecution?.workflowId ?? '',
        signal: context.cancellationSignal,
        isAwaited: () => isAwaited(context),
      };
      const heartbeats = context.info.isLocal ? undefined : setInterval(() => context.heartbeat(), HEARTBEAT_MS);
      try {
        return await activity(host, task, job);
      } catch (error) {
        // A custom model or store may throw anything, and history must not hold it.
        host.log.error(
          { runId: job.runId, error: describeError(error, await knownFor(host, task)) },
          `${context.info.activityType} failed`,
        );
        throw new Error(`${context.info.activityType} failed; the worker log has the cause`);
      } finally {
        clearInterval(heartbeats);
      }
    };
  return {
    agentModel: bind(callModel),
    agentTool: bind(runTool),
    agentVerify: bind(verify),
    agentNotify: bind(notify),
    agentCheckEdit: bind(checkEdit),
    agentRecall: bind((_, task) => recall(Context.current().client, task)),
  };
}

/** Well under the shortest silence after which a write is given up on. */
const FRESH_MS = 3000;
const isFresh = (since: number): boolean => Math.abs(Date.now() - since) < FRESH_MS;

/**
 * A worker that was frozen cannot tell how long it has held a task. Unless the task is new, this asks the server, with a
 * heartbeat whose answer it waits for. The answer can be stale too.
 */
async function isAwaited(context: Context): Promise<boolean> {
  const { currentAttemptScheduledTimestampMs, taskToken } = context.info;
  if (isFresh(currentAttemptScheduledTimestampMs)) return true;
  const { client } = context;
  const asked = Date.now();
  return client
    .withDeadline(asked + FRESH_MS, () => client.activity.heartbeat(taskToken))
    .then(
      () => isFresh(asked),
      () => false,
    );
}
