import {
  ChildWorkflowCancellationType,
  type ChildWorkflowHandle,
  type ChildWorkflowOptions,
  ParentClosePolicy,
  startChild,
  uuid4,
} from '@temporalio/workflow';
import type { Agents, InputOf, OutputOf } from '../agents/agent';
import type { StartArguments, StartOptions } from '../client/client';
import { FORMAT, MEMO_KEY, type RunMemo, type RunResult, WORKFLOW_TYPE } from '../contract';
import { budgetAsJson } from '../loop/budget';
import { asSummary } from './display';

export interface ChildAgents<A extends Agents> {
  /** Runs an agent to its end. Throws only if the run is cancelled or terminated, or its `id` was used before. */
  run<Name extends keyof A & string>(
    agent: Name,
    input: InputOf<A[Name]>,
    ...options: StartArguments<A[Name]>
  ): Promise<RunResult<OutputOf<A[Name]>>>;
  /** Resolves once the run has started, to a handle that can signal it and wait for its result. */
  start<Name extends keyof A & string>(
    agent: Name,
    input: InputOf<A[Name]>,
    ...options: StartArguments<A[Name]>
  ): Promise<ChildWorkflowHandle<() => Promise<RunResult<OutputOf<A[Name]>>>>>;
}

/**
 * Starts agents as children of the calling workflow, by default on its task queue. Each is a run like any other:
 * it has its own budget, and people list and decide its requests by its id.
 */
export function proxyAgents<A extends Agents = Agents>(
  temporal: Omit<ChildWorkflowOptions, 'workflowId'> = {},
): ChildAgents<A> {
  function start(agent: string, input: unknown, { id = `${agent}-${uuid4()}`, budget, ...rest }: StartOptions = {}) {
    return startChild(WORKFLOW_TYPE, {
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      staticSummary: asSummary(`Agent: ${agent}`),
      cancellationType: ChildWorkflowCancellationType.WAIT_CANCELLATION_COMPLETED,
      // Terminating would cut off a write in flight.
      parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
      ...temporal,
      workflowId: id,
      args: [{ agent, input, ...rest, budget: budgetAsJson(budget) }],
      memo: { ...temporal.memo, [MEMO_KEY]: { format: FORMAT, agent, state: 'running' } satisfies RunMemo },
    });
  }
  return { start, run: async (agent, input, ...[options]) => (await start(agent, input, options)).result() };
}
