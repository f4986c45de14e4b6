// Sub-agents as child workflows, and the signals that pass between a run and its children.
import {
  ChildWorkflowCancellationType,
  type ChildWorkflowHandle,
  defineSignal,
  getExternalWorkflowHandle,
  isCancellation,
  ParentClosePolicy,
  setHandler,
  type SignalDefinition,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import { FORMAT, MEMO_KEY, type RunMemo, WORKFLOW_TYPE } from '../contract';
import type { ChildOutcome, ChildResult, ChildWaiting, Delegation, Verdict } from '../loop/tasks';
import { asSummary } from './display';

/** The Temporal UI offers these signals to people too. The envelope tells ours from one that was sent by mistake. */
type OwnSignal<Message> = SignalDefinition<[{ fromRun?: Message } | undefined]>;

export const childWaiting: OwnSignal<ChildWaiting> = defineSignal('childWaiting');
export const parentDecided: OwnSignal<Verdict> = defineSignal('parentDecided');
/** A cancelled workflow has no result, so a child reports before it closes. */
export const childCancelled: OwnSignal<{ call: number; result: ChildResult }> = defineSignal('childCancelled');

export async function runChild(
  { id, call, request, summary }: Delegation,
  cancelled: Map<number, ChildResult>,
): Promise<ChildOutcome> {
  let child: ChildWorkflowHandle<(request: unknown) => Promise<ChildResult>>;
  try {
    child = await startChild(WORKFLOW_TYPE, {
      workflowId: id,
      args: [request],
      staticSummary: asSummary(summary),
      memo: {
        [MEMO_KEY]: {
          format: FORMAT,
          agent: request.agent,
          parent: request.parent.id,
          state: 'running',
        } satisfies RunMemo,
      },
      workflowTaskTimeout: workflowInfo().taskTimeoutMs,
      cancellationType: ChildWorkflowCancellationType.WAIT_CANCELLATION_COMPLETED,
      // Terminating would cut off a write in flight.
      parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
    });
  } catch (error) {
    return {
      kind: 'not_started',
      reason: isCancellation(error) ? 'the run was cancelled.' : 'the sub-agent could not start.',
    };
  }
  const result = await child.result().catch(() => cancelled.get(call));
  return result ? { kind: 'child_ended', result } : { kind: 'lost' };
}

/** The other run may have closed meanwhile; whoever waits for it learns that another way. */
export const tell = <Message>(id: string, signal: OwnSignal<Message>, message: Message): Promise<void> =>
  getExternalWorkflowHandle(id)
    .signal(signal, { fromRun: message })
    .catch(() => undefined);

export const listen = <Message>(signal: OwnSignal<Message>, handle: (message: Message) => unknown): void =>
  setHandler(signal, (sent) => void (sent?.fromRun && handle(sent.fromRun)));
