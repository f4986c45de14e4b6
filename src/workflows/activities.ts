// How each of the loop's commands becomes an activity.
import {
  ActivityCancellationType,
  ActivityFailure,
  ApplicationFailure,
  isCancellation,
  scheduleActivity,
  scheduleLocalActivity,
} from '@temporalio/workflow';
import type * as tasks from '../loop/tasks';
import { asSummary } from './display';

export interface Activities {
  agentModel(task: tasks.ModelTask): Promise<tasks.ModelOutcome>;
  agentTool(task: tasks.ToolTask): Promise<tasks.ToolOutcome>;
  agentVerify(task: tasks.VerifyTask): Promise<tasks.VerifyOutcome>;
  agentRecall(task: tasks.RecallTask): Promise<tasks.RecallOutcome>;
  agentNotify(task: tasks.NotifyTask): Promise<void>;
  agentCheckEdit(task: tasks.EditTask): Promise<tasks.EditOutcome>;
}

const ACTIVITY = {
  model: 'agentModel',
  tool: 'agentTool',
  verify: 'agentVerify',
  recall: 'agentRecall',
} satisfies Record<tasks.Work['kind'], keyof Activities>;

/** How long a worker may be silent. A plain write cannot be tried again, so it is given up on last. */
const SILENCE_MS = { read: 6000, idempotent: 7000, once: 30_000 };

/** Activities keep their own timeouts, and may then wait out a store outage. Only heartbeats bound them. */
const NO_TIMEOUT_MS = 3650 * 86_400_000;
const LOCAL_TIMEOUT_MS = 4000;

/** The loop decides on every retry, so that each attempt is counted against the budget before it is made. */
const ONE_ATTEMPT = { maximumAttempts: 1 };

export async function perform(work: tasks.Work): Promise<tasks.Outcome> {
  const summary = asSummary(work.summary);
  const mode = work.kind === 'tool' ? work.mode : 'read';
  if (mode === 'quick') {
    return runLocally<tasks.ToolOutcome>('agentTool', work.task, summary).catch(() => ({ kind: 'deferred' }) as const);
  }
  try {
    return await scheduleActivity<tasks.Outcome>(ACTIVITY[work.kind], [work.task], {
      summary,
      retry: ONE_ATTEMPT,
      startToCloseTimeout: NO_TIMEOUT_MS,
      heartbeatTimeout: SILENCE_MS[mode],
      cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
      // Eager dispatch would hand it straight back to the worker that could not start it.
      allowEagerDispatch: !work.stalled,
    });
  } catch (error) {
    // A started activity reports how it was interrupted, so only one that never started ends as cancelled.
    if (isCancellation(error)) return { kind: 'not_started', reason: 'The run was cancelled.' };
    const cause = error instanceof ActivityFailure ? error.cause : undefined;
    if (cause instanceof ApplicationFailure && cause.type === 'NotFoundError') {
      return { kind: 'not_started', reason: 'A worker without Loopwright polls this task queue. Give it another.' };
    }
    if (cause?.message.startsWith('Failed to parse activity args')) {
      return {
        kind: 'not_started',
        reason: 'A worker could not decode the task. Give every worker the same keys and codecs.',
      };
    }
    return { kind: 'lost', threw: cause instanceof ApplicationFailure };
  }
}

const runLocally = <Outcome>(name: keyof Activities, task: unknown, summary: string): Promise<Outcome> =>
  scheduleLocalActivity<Outcome>(name, [task], { summary, retry: ONE_ATTEMPT, startToCloseTimeout: LOCAL_TIMEOUT_MS });

export const checkEdit = (task: tasks.EditTask): Promise<tasks.EditOutcome> =>
  runLocally<tasks.EditOutcome>('agentCheckEdit', task, asSummary(`Check the edited arguments: ${task.tool}`)).catch(
    () => ({
      refusal: 'The edited input could not be checked. Try again.',
    }),
  );

/** Retried, outside the run's budget, until it succeeds or its scope is cancelled. */
export const notify = (task: tasks.NotifyTask): Promise<void> =>
  scheduleActivity<void>('agentNotify' satisfies keyof Activities, [task], {
    summary: asSummary(`Notify: ${task.request.summary}`),
    startToCloseTimeout: 60_000,
    heartbeatTimeout: SILENCE_MS.read,
    retry: { maximumInterval: 3_600_000 },
  });
