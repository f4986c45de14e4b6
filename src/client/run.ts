import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  CancelledFailure,
  type Client,
  WorkflowFailedError,
  type WorkflowHandle,
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
  WorkflowUpdateRPCTimeoutOrCancelledError,
} from '@temporalio/client';
import {
  type Approval,
  FORMAT,
  type Receipt,
  type Rejection,
  type RunMemo,
  type RunResult,
  type RunStatus,
  type UserMessage,
} from '../contract';
import { LoopwrightError, refuseUnknownOptions } from '../errors';
import { budgetAsJson, noUsage } from '../loop/budget';
import { problemWithDecision, problemWithText, readLateDecision } from '../loop/inbound';
import type { Settings } from '../settings';
import type { Artifact, ArtifactOptions } from './artifacts';
import { type EventOptions, type StreamedEvent, type StreamedText, streamEvents } from './events';
import { Executions, isCutShort, memoIn, WORKER_WAIT_MS } from './executions';
import { explain, noWorker } from './failures';
import { type RunSummary, summaryOf } from './listing';
import type { StoreAccess } from './store-access';

/** What `result({ untilWaiting: true })` gives when a person is needed. */
export type Waiting = { status: 'waiting' } & RunStatus;

/** No worker answered, so it went as a signal, which the run takes when one is back. */
export interface Queued {
  queued: true;
  applied?: undefined;
}

export class RunHandle<Output = unknown> {
  readonly #workflow: WorkflowHandle;
  readonly #executions: Executions;

  constructor(
    readonly id: string,
    private readonly temporal: Client,
    private readonly settings: Settings,
    private readonly store: StoreAccess,
  ) {
    this.#workflow = temporal.workflow.getHandle(id);
    this.#executions = new Executions(temporal, id);
  }

  /** Waits for the run to end. Throws only if it was cancelled or terminated. */
  result(options?: { untilWaiting?: false }): Promise<RunResult<Output>>;
  result(options: { untilWaiting: boolean }): Promise<RunResult<Output> | Waiting>;
  result(options: { untilWaiting?: boolean } = {}): Promise<RunResult<Output> | Waiting> {
    return this.#explained(async () => {
      refuseUnknownOptions('result', options, ['untilWaiting']);
      return (options.untilWaiting && (await this.#untilWaiting())) || this.#finalResult();
    });
  }

  /** With no worker up it is `partial`: what the run last published, without effects, trace or large inputs. */
  status(): Promise<RunStatus & { partial?: true }> {
    return this.#explained(async () => {
      const description = await this.#executions.describe();
      const answer = await this.#executions.query<RunStatus>('status');
      const status =
        typeof answer === 'object' ? answer : await this.#publishedStatus(description.status.name, memoIn(description));
      return isCutShort(description)
        ? { ...status, state: 'ended', pending: [], ending: { status: 'terminated' } }
        : status;
    });
  }

  /** The run as `list` shows it, but without lag. Needs no worker. */
  describe(): Promise<RunSummary> {
    return this.#explained(async () => {
      const { raw } = await this.#executions.describe();
      return summaryOf(this.temporal, raw.workflowExecutionInfo ?? {});
    });
  }

  /** The events of the run and its sub-agents, in order, until it ends. Needs a worker, and adds nothing to history. */
  events(options?: EventOptions & { text?: false }): AsyncGenerator<StreamedEvent, void>;
  events(options: EventOptions): AsyncGenerator<StreamedEvent | StreamedText, void>;
  async *events(options: EventOptions = {}): AsyncGenerator<StreamedEvent | StreamedText, void> {
    const { signal } = options;
    const events = streamEvents(this.#executions, this.store, options);
    try {
      while (!signal?.aborted) {
        const { done, value } = await unlessAborted(events.next(), signal);
        if (done) return;
        yield value;
      }
    } catch (error) {
      if (!signal?.aborted) throw explain(error, this.settings.address, this.id);
    }
  }

  /** A tool call's whole result, by its call id: `a3`, or `a3.a1` for a sub-agent's. Needs a worker and the store. */
  artifact(id: string, options: ArtifactOptions = {}): Promise<Artifact> {
    const { readArtifact } = require('./artifacts') as typeof import('./artifacts');
    return this.#explained(() => readArtifact(this.#executions, this.store, id, options));
  }

  /** Throws if the request is not pending, unless it was approved before: then `applied` is false. */
  approve(requestId: string, approval: Omit<Approval, 'requestId'>): Promise<Receipt | Queued> {
    return this.#decide('approve', { ...approval, requestId, budget: budgetAsJson(approval?.budget) });
  }

  reject(requestId: string, rejection: Omit<Rejection, 'requestId'>): Promise<Receipt | Queued> {
    return this.#decide('reject', { ...rejection, requestId });
  }

  /** The model sees the message at its next step. `applied` is false if one with this `id` was sent before. */
  send(message: string | UserMessage, options: Omit<UserMessage, 'text'> = {}): Promise<{ applied: boolean } | Queued> {
    return this.#explained(async () => {
      const given = { ...options, ...(typeof message === 'string' ? { text: message } : message) };
      // The id keeps it from being seen twice if both the update and the signal arrive.
      const sent = { ...given, id: given.id ?? randomUUID() };
      refuseIf(problemWithText(sent));
      const reply = await this.#update<{ applied: boolean }>('message', sent);
      if (reply === 'closed')
        throw new LoopwrightError('refused', 'The run has ended. Start a follow-up with `after`.');
      return reply ?? this.#signal('message', sent);
    });
  }

  /** Asks the run to stop. It closes as Cancelled once writes in flight have settled. */
  cancel(): Promise<void> {
    return this.#explained(async () => {
      // Describing first keeps this from cancelling a workflow that is not an agent run.
      await this.#executions.describe();
      await this.#workflow.cancel();
    });
  }

  async #finalResult(): Promise<RunResult<Output>> {
    try {
      const result = (await this.#workflow.result()) as RunResult<Output> | undefined;
      if (result?.usage && result.format) return result;
      throw new WorkflowNotFoundError('Not an agent run', this.id, undefined);
    } catch (error) {
      if (!(error instanceof WorkflowFailedError)) throw error;
      const how = error.cause instanceof CancelledFailure ? 'cancelled' : 'terminated';
      throw new LoopwrightError(how, `The run "${this.id}" was ${how}. Its status() has what it spent and did.`, {
        cause: error,
      });
    }
  }

  /** Watches the memo, which needs no worker and is not billed as an action. */
  async #untilWaiting(): Promise<Waiting | undefined> {
    for (let delay = 10; ; delay = Math.min(500, delay * 1.5)) {
      const description = await this.#executions.describe();
      if (description.status.name !== 'RUNNING' && description.status.name !== 'CONTINUED_AS_NEW') return undefined;
      const status = memoIn(description)?.state === 'waiting' ? await this.status() : undefined;
      if (status?.state === 'waiting') return { status: 'waiting', ...status };
      await sleep(delay);
    }
  }

  async #publishedStatus(closedAs: string, memo?: RunMemo): Promise<RunStatus & { partial?: true }> {
    const known = { agent: memo?.agent ?? '', pending: memo?.pending ?? [], decided: [], limits: {} };
    if (closedAs === 'COMPLETED') {
      const { format, usage, effects, trace, totals, plan, ...ending } = await this.#finalResult();
      return { ...known, state: 'ended', format, usage, effects, trace, totals, plan, ending, partial: true };
    }
    const record = {
      format: FORMAT,
      usage: memo?.usage ?? noUsage(),
      effects: [],
      trace: [],
      totals: { effects: 0, trace: 0, asks: memo?.asks ?? 0 },
    };
    const ending = closedAs === 'CANCELLED' ? ({ status: 'cancelled' } as const) : undefined;
    return { ...known, ...record, state: memo?.state ?? 'running', ending, partial: true };
  }

  #decide(name: 'approve' | 'reject', sent: Approval | Rejection): Promise<Receipt | Queued> {
    const decision = name === 'approve' ? 'approved' : 'rejected';
    return this.#explained(async () => {
      refuseIf(problemWithDecision(decision, sent));
      const reply = await this.#update<Receipt>(name, sent);
      if (reply === 'closed') {
        const { decided, partial } = await this.status();
        const late = readLateDecision({ decided }, decision, sent);
        if ('receipt' in late) return late.receipt;
        throw new LoopwrightError('refused', `The run has ended.${partial ? '' : ` ${late.refusal}`}`);
      }
      if (reply) return reply;
      const description = await this.#workflow.describe();
      const pending = memoIn(description)?.pending?.some(({ requestId }) => requestId === sent.requestId);
      if (pending) return this.#signal(name, sent);
      throw noWorker(description.taskQueue, ', and the request is not listed as pending');
    });
  }

  /** Resolves to `undefined` when no worker answers. */
  async #update<T>(name: string, sent: unknown): Promise<T | 'closed' | undefined> {
    // A mistyped id must not reach some other workflow that has a handler of this name.
    await this.#executions.describe();
    try {
      return await this.temporal.withDeadline(Date.now() + WORKER_WAIT_MS, () =>
        this.#workflow.executeUpdate<T, [unknown]>(name, { args: [sent] }),
      );
    } catch (error) {
      if (error instanceof WorkflowUpdateFailedError)
        throw new LoopwrightError('refused', error.cause?.message ?? error.message);
      if (error instanceof WorkflowUpdateRPCTimeoutOrCancelledError) return undefined;
      if (error instanceof WorkflowNotFoundError) return 'closed';
      throw error;
    }
  }

  async #signal(name: string, sent: unknown): Promise<Queued> {
    await this.#workflow.signal(name, sent);
    return { queued: true };
  }

  #explained<T>(operation: () => Promise<T>): Promise<T> {
    return operation().catch((error: unknown) => {
      throw explain(error, this.settings.address, this.id);
    });
  }
}

/** Temporal's `withAbortSignal` leaves a listener on the signal for every call, and following a run makes no end of calls. */
function unlessAborted<T>(work: Promise<T>, signal?: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    signal?.addEventListener('abort', reject);
    work.finally(() => signal?.removeEventListener('abort', reject)).then(resolve, reject);
  });
}

function refuseIf(problem: string | undefined): void {
  if (problem) throw new LoopwrightError('invalid_input', problem);
}
