import { hash, randomUUID } from 'node:crypto';
import { context as traceContext, propagation } from '@opentelemetry/api';
import { type Client, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { stringify } from 'safe-stable-stringify';
import type { Agents, AnyAgent, ContextOf, InputOf, OutputOf } from '../agents/agent';
import {
  type Budget,
  FORMAT,
  MEMO_KEY,
  type PendingRequest,
  type RunMemo,
  type RunRequest,
  WORKFLOW_TYPE,
} from '../contract';
import { LoopwrightError, refuseUnknownOptions } from '../errors';
import { budgetAsJson } from '../loop/budget';
import { problemWithRequest } from '../loop/inbound';
import { maskedLine } from '../mask';
import type { Settings } from '../settings';
import { oneLine } from '../text';
import { asSummary } from '../workflows/display';
import { decodePayload, Executions } from './executions';
import { explain } from './failures';
import {
  type AgentStats,
  type ListOptions,
  listRuns,
  openRuns,
  type RunList,
  statsOfRuns,
  type StatsOptions,
} from './listing';
import { RunHandle } from './run';
import { StoreAccess } from './store-access';

export interface StartOptions<Context = unknown> {
  /** Starting an id again with the same request gives the same run. Default: a new id. */
  id?: string;
  /** Overrides the agent's, field by field. */
  budget?: Budget;
  context?: Context;
  /** The id of an ended run to follow up on. */
  after?: string;
  onIncomplete?: 'return' | 'wait';
  /** The W3C trace context to join when no span is active. */
  traceparent?: string;
}

/** An agent with a `context` schema cannot be started without one. */
export type StartArguments<A extends AnyAgent> =
  undefined extends ContextOf<A>
    ? [options?: StartOptions<ContextOf<A>>]
    : [options: StartOptions & { context: ContextOf<A> }];

export type PendingOnRun = PendingRequest & { runId: string };

const REQUEST_DIGEST_KEY = 'loopwrightRequest';
const LONGEST_ID_BYTES = 800;
/** How long a run is held up by a worker that died in the middle of deciding. */
const WORKFLOW_TASK_TIMEOUT_MS = 8000;

export class LoopwrightClient<A extends Agents = Agents> {
  readonly #store: StoreAccess;

  constructor(
    readonly temporal: Client,
    readonly settings: Settings,
    private readonly options: { eager?: boolean; ownsConnection?: boolean } = {},
  ) {
    this.#store = new StoreAccess(settings);
  }

  async start<Name extends keyof A & string>(
    agent: Name,
    input: InputOf<A[Name]>,
    ...[options = {}]: StartArguments<A[Name]>
  ): Promise<RunHandle<OutputOf<A[Name]>>> {
    refuseUnknownOptions('start', options, ['id', 'budget', 'context', 'after', 'onIncomplete', 'traceparent']);
    const { id = `${agent}-${randomUUID()}`, budget, ...rest } = options as StartOptions;
    const request: RunRequest = { agent, input, ...rest, budget: budgetAsJson(budget) };
    const problem = problemWithId(id) ?? problemWithRequest(request);
    if (problem) throw new LoopwrightError('invalid_input', `The run was not started: ${problem}`);

    const digest = digestOf(request);
    const carrier: { traceparent?: string } = {};
    propagation.inject(traceContext.active(), carrier);
    try {
      await this.temporal.workflow.start(WORKFLOW_TYPE, {
        workflowId: id,
        taskQueue: this.settings.taskQueue,
        args: [{ ...request, traceparent: carrier.traceparent ?? request.traceparent }],
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
        workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
        requestEagerStart: this.options.eager,
        // Only the worker knows which fields of a structured input are sensitive.
        staticSummary: asSummary(`Agent: ${agent}${typeof input === 'string' ? ` · ${maskedLine(input, 100)}` : ''}`),
        memo: {
          [MEMO_KEY]: { format: FORMAT, agent, state: 'running' } satisfies RunMemo,
          [REQUEST_DIGEST_KEY]: digest,
        },
      });
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw explain(error, this.settings.address);
      if ((await this.#digestOfRun(id)) !== digest) {
        throw new LoopwrightError(
          'id_in_use',
          `The run "${oneLine(id, 200)}" was started with another request. Use a new id; to build on that run, set after.`,
        );
      }
    }
    return this.run(id);
  }

  /** A run by its id. Name its agent, as in `run<'support'>(id)`, to have its output typed. */
  run<Name extends keyof A = keyof A>(id: string): RunHandle<OutputOf<A[Name]>> {
    return new RunHandle(id, this.temporal, this.settings, this.#store);
  }

  /** Open runs first, then ended ones, latest first. Needs no worker; may lag by a moment. */
  list(options: ListOptions = {}): Promise<RunList> {
    return this.#explained(() => listRuns(this, options));
  }

  /** Figures for each agent, from the runs that the namespace keeps. Needs no worker. */
  stats(options: StatsOptions = {}): Promise<AgentStats[]> {
    return this.#explained(() => statsOfRuns(this, options));
  }

  /** Everything in the namespace that waits for a person, oldest first. Needs no worker; may lag by a moment. */
  pending(): Promise<PendingOnRun[]> {
    return this.#explained(async () => {
      const requests: PendingOnRun[] = [];
      for await (const { id, parent, pending } of openRuns(this)) {
        // A sub-agent's requests are listed on its root run.
        if (!parent) requests.push(...pending.map((request) => ({ runId: id, ...request })));
      }
      return requests.sort((a, b) => Date.parse(a.since) - Date.parse(b.since));
    });
  }

  /** Closes the connection, if `connect` opened it. Runs go on. */
  async close(): Promise<void> {
    await Promise.all([this.#store.close(), this.options.ownsConnection && this.temporal.connection.close()]);
  }

  #explained<T>(operation: () => Promise<T>): Promise<T> {
    return operation().catch((error: unknown) => {
      throw explain(error, this.settings.address);
    });
  }

  async #digestOfRun(id: string): Promise<unknown> {
    const { memo, type, raw } = await this.temporal.workflow.getHandle(id).describe();
    if (type !== WORKFLOW_TYPE) return undefined;
    if (memo?.[REQUEST_DIGEST_KEY]) return memo[REQUEST_DIGEST_KEY];
    // Another SDK or the Temporal CLI started it, so only its history has the request.
    const start = await new Executions(this.temporal, id).startOf(raw.workflowExecutionInfo?.firstRunId ?? '');
    const request = await decodePayload<RunRequest>(this.temporal, start?.input);
    return request && digestOf(request);
  }
}

const digestOf = (request?: RunRequest): string =>
  hash('sha256', stringify({ ...request, traceparent: undefined }) ?? '', 'base64url').slice(0, 22);

const problemWithId = (id: unknown): string | undefined =>
  typeof id === 'string' && id.trim() && Buffer.byteLength(id) <= LONGEST_ID_BYTES
    ? undefined
    : `id must be text of 1 to ${LONGEST_ID_BYTES} bytes.`;
