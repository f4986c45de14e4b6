// What a run leaves in Temporal, over all its executions.
import type { Client } from '@temporalio/client';

type History = Awaited<ReturnType<ReturnType<Client['workflow']['getHandle']>['fetchHistory']>>;
export type HistoryEvent = NonNullable<History['events']>[number];

/** `bytes` is the server's own count, which its limits apply to. */
export async function historyOf(client: Client, workflowId: string) {
  const executions: History[] = [];
  let bytes = 0;
  let runId: string | undefined;
  do {
    const handle = client.workflow.getHandle(workflowId, runId);
    const [history, description] = await Promise.all([handle.fetchHistory(), handle.describe()]);
    executions.unshift(history);
    bytes += description.historySize!;
    runId = history.events![0]!.workflowExecutionStartedEventAttributes!.continuedExecutionRunId || undefined;
  } while (runId);
  return { executions, events: executions.flatMap(({ events }) => events!), bytes };
}

export const timeOf = ({ eventTime }: HistoryEvent) => Number(eventTime!.seconds) * 1000 + eventTime!.nanos! / 1e6;

/** What Temporal Cloud would bill, as far as history shows: heartbeats and queries leave no event. */
export function actionsIn(events: HistoryEvent[]): number {
  let actions = 0;
  let localBilled = false;
  for (const event of events) {
    // All the local activities of one workflow task are one action.
    if (event.workflowTaskCompletedEventAttributes) localBilled = false;
    if (event.markerRecordedEventAttributes?.markerName === 'core_local_activity' && !localBilled) {
      localBilled = true;
      actions += 1;
    }
    const billed =
      event.workflowExecutionStartedEventAttributes ??
      event.activityTaskScheduledEventAttributes ??
      event.timerStartedEventAttributes ??
      event.workflowExecutionSignaledEventAttributes ??
      event.workflowExecutionUpdateAcceptedEventAttributes ??
      event.upsertWorkflowSearchAttributesEventAttributes;
    if (billed) actions += 1;
    if (event.startChildWorkflowExecutionInitiatedEventAttributes) actions += 2;
    actions += (event.activityTaskStartedEventAttributes?.attempt ?? 1) - 1;
  }
  return actions;
}
