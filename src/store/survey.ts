// Matches the runs in a store with what Temporal knows of them.
import { type Client, type WorkflowExecutionDescription, WorkflowNotFoundError } from '@temporalio/client';
import { type RunRequest, WORKFLOW_TYPE } from '../contract';
import { chain } from '../encryption/payloads';
import { namespaceIdOf, type Origin, readOrigin } from './origin';
import type { Store } from './store';

const AT_ONCE = 16;
const RUN_ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** One run of this namespace, as the store holds it. */
export interface StoredRun extends Pick<Origin, 'workflowId' | 'at' | 'follows' | 'parent'> {
  key: string;
  /** In epoch milliseconds: `Infinity` while it runs, and `-Infinity` once Temporal no longer knows it. */
  endedAt: number;
  /** False if it has no readable opening, so that only its history can say what it follows. */
  opened: boolean;
}

export interface Survey {
  /** By workflow id, oldest first. An id has several runs if it was reused. */
  runs: Map<string, StoredRun[]>;
  /** How many runs belong to another namespace or server, or cannot be told to belong to this one. */
  others: number;
}

export async function forEachAtOnce<T>(items: Iterable<T> | AsyncIterable<T>, visit: (item: T) => Promise<void>) {
  const queue = (async function* () {
    yield* items;
  })();
  const take = async (): Promise<void> => {
    for await (const item of queue) await visit(item);
  };
  // A failure closes the queue. The visits under way finish before it is reported.
  const failure = (await Promise.allSettled(Array.from({ length: AT_ONCE }, take))).find((end) => 'reason' in end);
  if (failure) throw failure.reason;
}

export async function survey(client: Client, store: Store): Promise<Survey> {
  const namespaceId = await namespaceIdOf(client);
  const found: Survey = { runs: new Map(), others: 0 };
  await forEachAtOnce(store.runs(), async (key) => {
    const origin = await readOrigin(store, key);
    const isOurs = origin?.namespaceId !== undefined && origin.namespaceId === namespaceId;
    const owner = origin ? isOurs && origin : await lookUp(client, key);
    if (!owner) return void (found.others += 1);
    const run = { ...owner, key, endedAt: Infinity, opened: isOurs };
    if (!found.runs.get(run.workflowId)?.push(run)) found.runs.set(run.workflowId, [run]);
  });
  await forEachAtOnce(found.runs, ([workflowId, runs]) => findEnds(client, workflowId, runs));
  return found;
}

/** A run's key is a Temporal run id, which tells whose it is for as long as Temporal keeps that execution. */
async function lookUp(client: Client, key: string): Promise<Pick<Origin, 'workflowId' | 'at'> | undefined> {
  if (!RUN_ID.test(key)) return undefined;
  for await (const { workflowId, startTime } of client.workflow.list({ query: `RunId = '${key}'` })) {
    return { workflowId, at: startTime.toISOString() };
  }
  return undefined;
}

/** A run's first execution may be past retention while a later one lives, so the id's latest execution decides. */
async function findEnds(client: Client, workflowId: string, runs: StoredRun[]): Promise<void> {
  runs.sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  const latest = await describe(client, workflowId);
  for (const run of runs) {
    const mayBeLatest = run === runs.at(-1) || run.key === latest?.raw.workflowExecutionInfo?.firstRunId;
    const execution = mayBeLatest || !latest ? latest : await describe(client, workflowId, run.key);
    // The latest execution may continue as new while it is being described.
    const goesOn = execution === latest && execution?.status.name === 'CONTINUED_AS_NEW';
    run.endedAt = !execution ? -Infinity : goesOn ? Infinity : (execution.closeTime?.getTime() ?? Infinity);
  }
}

function unlessNotFound(error: unknown): undefined {
  if (error instanceof WorkflowNotFoundError) return undefined;
  throw error;
}

export const describe = (
  client: Client,
  id: string,
  runId?: string,
): Promise<WorkflowExecutionDescription | undefined> =>
  client.workflow.getHandle(id, runId).describe().catch(unlessNotFound);

export async function* runningIds(client: Client): AsyncIterable<string> {
  const query = `WorkflowType = '${WORKFLOW_TYPE}' AND ExecutionStatus = 'Running'`;
  for await (const { workflowId } of client.workflow.list({ query, pageSize: 1000 })) yield workflowId;
}

/** The id of the run that a run's request builds on: the one that it follows, or a sub-agent's parent. */
export async function builtOn(client: Client, workflowId: string): Promise<string | undefined> {
  const runId = (await describe(client, workflowId))?.runId;
  if (!runId) return undefined;
  const { namespace, loadedDataConverter } = client.options;
  const execution = { workflowId, runId };
  const { history } = await client.workflowService.getWorkflowExecutionHistory({
    namespace,
    execution,
    maximumPageSize: 1,
  });
  const input = history?.events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads ?? [];
  const [payload] = await chain(loadedDataConverter.payloadCodecs).decode(input);
  type Start = Partial<RunRequest> & { parent?: { id?: string }; opening?: { request: RunRequest }; carried?: Start };
  const start = payload && loadedDataConverter.payloadConverter.fromPayload<Start | null>(payload);
  const id = start?.after ?? start?.carried?.opening?.request?.after ?? (start?.carried ?? start)?.parent?.id;
  return typeof id === 'string' && id !== '' ? id : undefined;
}
