// What the client asks Temporal about a run. A run is a chain of executions, one for each continue-as-new.
import {
  type Client,
  QueryNotRegisteredError,
  type WorkflowExecutionDescription,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { optionalTsToMs, type Payload } from '@temporalio/common';
import { MEMO_KEY, type RunMemo, WORKFLOW_TYPE } from '../contract';
import { badCursor } from './cursor';
import { grpcCodeOf } from './failures';

/** Updates and queries need a worker. Past this, there is taken to be none. */
export const WORKER_WAIT_MS = 5000;
const BUSY_WORKER_WAIT_MS = 20_000;
/** Cancelled, deadline exceeded, and the server's own "no poller seen". */
const UNANSWERED = [1, 4, 9];
const NOT_FOUND = 5;
const WORKFLOW_TASKS = 1;
const BY_CRON_SCHEDULE = 3;

export const memoIn = ({ memo }: { memo?: Record<string, unknown> }) => memo?.[MEMO_KEY] as RunMemo | undefined;

export async function decodePayload<T>(temporal: Client, payload: Payload | null | undefined): Promise<T | undefined> {
  const { payloadCodecs, payloadConverter } = temporal.options.loadedDataConverter;
  let payloads = payload ? [payload] : [];
  for (const codec of payloadCodecs.toReversed()) payloads = await codec.decode(payloads);
  return payloads[0] && payloadConverter.fromPayload<T>(payloads[0]);
}

/** When each worker that Temporal has seen in the last minutes last polled the queue. `undefined` if it will not say. */
export async function latestPolls(temporal: Client, name: string): Promise<number[] | undefined> {
  const request = { namespace: temporal.options.namespace, taskQueue: { name }, taskQueueType: WORKFLOW_TASKS };
  const queue = await temporal.workflowService.describeTaskQueue(request).catch(() => undefined);
  return queue?.pollers.map(({ lastAccessTime }) => optionalTsToMs(lastAccessTime) ?? 0);
}

export const isCutShort = ({ status }: WorkflowExecutionDescription): boolean =>
  ['TERMINATED', 'TIMED_OUT', 'FAILED'].includes(status.name);

export class Executions {
  constructor(
    readonly temporal: Client,
    readonly id: string,
  ) {}

  /** The latest execution, unless one is named. Needs no worker, and is not billed as an action. */
  async describe(execution?: string): Promise<WorkflowExecutionDescription> {
    const description = await this.temporal.workflow.getHandle(this.id, execution).describe();
    if (description.type !== WORKFLOW_TYPE) throw new WorkflowNotFoundError('Not an agent run', this.id, execution);
    return description;
  }

  /** False for a sub-agent that has not started, and for someone else's run that has its id. */
  async isChildOf(parent: string): Promise<boolean> {
    try {
      return (await this.describe()).parentExecution?.workflowId === parent;
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return false;
      throw error;
    }
  }

  /** `unanswered` means that no worker is up, and `unborn` that the execution was closed before one took it. */
  async query<T extends object>(
    name: string,
    args: unknown[] = [],
    execution?: string,
  ): Promise<T | 'unanswered' | 'unborn'> {
    const ask = (waitMs: number) => this.#ask<T>(name, args, execution, waitMs);
    const began = Date.now();
    const answer = await ask(WORKER_WAIT_MS);
    // To answer for a closed or evicted execution a worker replays it, which on a busy one takes longer.
    return answer === 'unanswered' && (await this.#polledSince(began)) ? ask(BUSY_WORKER_WAIT_MS) : answer;
  }

  async #ask<T>(name: string, args: unknown[], execution: string | undefined, waitMs: number) {
    const workflow = this.temporal.workflow.getHandle(this.id, execution);
    try {
      return await this.temporal.withDeadline(Date.now() + waitMs, () => workflow.query<T, unknown[]>(name, ...args));
    } catch (error) {
      const cause = String((error as Error).cause);
      if (error instanceof QueryNotRegisteredError || cause.includes('closed before')) return 'unborn' as const;
      if (UNANSWERED.includes(grpcCodeOf(error) ?? 0)) return 'unanswered' as const;
      throw error;
    }
  }

  async #polledSince(time: number): Promise<boolean> {
    const polls = await latestPolls(this.temporal, (await this.describe()).taskQueue);
    return polls?.some((at) => at > time) ?? false;
  }

  /** How an execution was started, or `undefined` once it is past retention. */
  async startOf(execution: string) {
    try {
      const { history } = await this.temporal.workflowService.getWorkflowExecutionHistory({
        namespace: this.temporal.options.namespace,
        execution: { workflowId: this.id, runId: execution },
        maximumPageSize: 1,
      });
      const started = history?.events?.[0]?.workflowExecutionStartedEventAttributes;
      // The runs of a cron schedule are chained too, but each is a run of its own.
      const previous = started?.initiator === BY_CRON_SCHEDULE ? undefined : started?.continuedExecutionRunId;
      return { input: started?.input?.payloads?.[0], previous: previous || undefined };
    } catch (error) {
      if (grpcCodeOf(error) === NOT_FOUND) return undefined;
      throw error;
    }
  }

  /** The executions after `known`, or all that are still kept, oldest first. Needs no worker. */
  async since(known?: string): Promise<string[]> {
    const chain: string[] = [];
    let execution: string | undefined = (await this.describe()).runId;
    while (execution && execution !== known) {
      const start = await this.startOf(execution);
      if (start) chain.push(execution);
      execution = start?.previous;
    }
    // The id has been used again since, for another run.
    if (known && execution !== known) throw badCursor();
    return chain.reverse();
  }
}
