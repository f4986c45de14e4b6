import { type Client, QueryNotRegisteredError, WorkflowNotFoundError } from '@temporalio/client';
import { FORMAT, WORKFLOW_TYPE } from '../contract';
import type { Handover, RecallOutcome, RecallTask } from '../loop/tasks';
import { oneLine } from '../text';

const QUERY_MS = 20_000;

/** Asks an ended run for what its follow-up needs. A query costs ordinary runs nothing, and works however they closed. */
export async function recall(client: Client, { after }: RecallTask): Promise<RecallOutcome> {
  const invalid = (problem: string): RecallOutcome => ({
    kind: 'broken',
    reason: 'invalid_input',
    message: `after: the run "${oneLine(after, 200)}" ${problem}`,
  });
  try {
    const { status, type, runId } = await client.workflow.getHandle(after).describe();
    if (type !== WORKFLOW_TYPE) return invalid('is not an agent run.');
    if (status.name === 'RUNNING') return invalid('has not ended. Send it a message, or wait for its result.');
    const earlier = client.workflow.getHandle(after, runId);
    const handover = await client.withDeadline(Date.now() + QUERY_MS, () => earlier.query<Handover>('handover'));
    if (handover.format <= FORMAT) return { kind: 'recalled', handover };
    return { kind: 'not_started', reason: 'The earlier run has a newer format. Upgrade Loopwright on this worker.' };
  } catch (error) {
    if (error instanceof WorkflowNotFoundError)
      return invalid('does not exist, or is past the retention of its namespace.');
    if (error instanceof QueryNotRegisteredError) return invalid('was closed before it began.');
    return {
      kind: 'not_started',
      reason: "The earlier run could not be read. Is a worker up on that run's task queue?",
    };
  }
}
