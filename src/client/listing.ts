// Runs as Temporal's visibility and their memos show them. Only our own words and dates enter a query.
import type { Client, RawWorkflowExecutionInfo } from '@temporalio/client';
import { msToNumber, optionalTsToDate } from '@temporalio/common';
import { type Duration, MEMO_KEY, type PendingRequest, type RunMemo, type Usage, WORKFLOW_TYPE } from '../contract';
import { LoopwrightError, refuseUnknownOptions } from '../errors';
import { type Figures, type ListedStatus, RUN_STATUSES, Tally } from '../stats';
import { badCursor, readCursor, requireCount, writeCursor } from './cursor';
import { decodePayload } from './executions';
import { grpcCodeOf } from './failures';

export interface RunSummary {
  id: string;
  /** Absent for a run that another Temporal client started, until it waits or ends. */
  agent?: string;
  status: ListedStatus;
  reason?: string;
  /** The run that this one works for, if it is a sub-agent. */
  parent?: string;
  startedAt: string;
  endedAt?: string;
  /** As of the run's end, or of when it last waited or continued as new. */
  usage?: Usage;
  asks?: number;
  pending: PendingRequest[];
  taskQueue: string;
  /** Temporal's run id of the latest execution. */
  execution: string;
}

export interface ListOptions {
  agent?: string;
  status?: ListedStatus;
  /** From 1 to 10,000. Default: 50. */
  limit?: number;
  cursor?: string;
  /** Also lists sub-agents' runs. */
  children?: boolean;
}

export interface RunList {
  runs: RunSummary[];
  /** Present when there may be more, also after a page with fewer runs than `limit`. */
  cursor?: string;
}

export interface StatsOptions {
  /** Leaves out runs that ended before this time, or longer ago than this. */
  since?: Date | Duration;
  agent?: string;
  /** Also counts sub-agents' runs under their own names. What they spent is in their parents' figures too. */
  children?: boolean;
}

export type AgentStats = { agent: string } & Figures;

interface Source {
  temporal: Client;
  settings: { taskQueue: string };
}

const AGENT_RUNS = `WorkflowType = '${WORKFLOW_TYPE}' AND ExecutionStatus != 'ContinuedAsNew'`;
const CLOSED_AS: Record<ListedStatus, string> = {
  running: "'Running'",
  waiting: "'Running'",
  ok: "'Completed'",
  incomplete: "'Completed'",
  failed: "'Completed'",
  cancelled: "'Canceled'",
  terminated: "'Terminated', 'TimedOut', 'Failed'",
};
const EXECUTION_STATUS = { running: 1, completed: 2, cancelled: 4, continued: 6 };
const INVALID_ARGUMENT = 3;
const LARGEST_PAGE = 1000;
/** A memo cannot be queried, so filters are applied here, to no more than this many runs a call. */
const MOST_SCANNED = 10_000;

export async function listRuns(source: Source, options: ListOptions): Promise<RunList> {
  refuseUnknownOptions('list', options, ['agent', 'status', 'limit', 'cursor', 'children']);
  requireCount('limit', options.limit, 1, MOST_SCANNED);
  const { status, limit = 50, cursor } = options;
  const query = queryFor(status);
  const isSound = (parts: unknown[]) => parts.length === 2 && parts.every((part) => typeof part === 'string');
  let [token, lastSeen] = cursor === undefined ? ['', ''] : readCursor<[string, string]>(cursor, isSound);
  const runs: RunSummary[] = [];
  // Pages grow while the filters leave the list short.
  for (let scanned = 0; scanned < MOST_SCANNED; lastSeen = '') {
    const size = lastSeen ? LARGEST_PAGE : Math.min(LARGEST_PAGE, Math.max(limit - runs.length, scanned * 4));
    const page = await fetchPage(source, query, token, size);
    const fresh = page.runs.slice(page.runs.findIndex((run) => run.execution === lastSeen) + 1);
    for (const run of fresh.filter((each) => matches(each, options))) {
      if (runs.push(run) === limit && run !== fresh.at(-1))
        return { runs, cursor: writeCursor([token, run.execution]) };
    }
    token = page.next;
    scanned += size;
    if (!token || runs.length === limit) break;
  }
  return token ? { runs, cursor: writeCursor([token, '']) } : { runs };
}

export async function statsOfRuns(source: Source, options: StatsOptions): Promise<AgentStats[]> {
  refuseUnknownOptions('stats', options, ['since', 'agent', 'children']);
  const { since } = options;
  const recent = since === undefined ? '' : ` AND (ExecutionStatus = 'Running' OR CloseTime >= '${timeOf(since)}')`;
  const tallies = new Map<string, Tally>();
  for await (const run of allRuns(source, AGENT_RUNS + recent)) {
    if (!matches(run, options)) continue;
    const agent = run.agent ?? '(unknown)';
    if (!tallies.has(agent)) tallies.set(agent, new Tally());
    tallies.get(agent)?.add(run);
  }
  return [...tallies]
    .map(([agent, tally]) => ({ agent, ...tally.figures() }))
    .sort((a, b) => (a.agent < b.agent ? -1 : 1));
}

export const openRuns = (source: Source): AsyncIterable<RunSummary> => allRuns(source, queryFor('running'));

const matches = (run: RunSummary, { agent, status, children }: ListOptions): boolean =>
  (children || !run.parent) && (agent === undefined || run.agent === agent) && (!status || run.status === status);

function queryFor(status: ListedStatus | undefined): string {
  if (status === undefined) return AGENT_RUNS;
  if (RUN_STATUSES.includes(status)) return `${AGENT_RUNS} AND ExecutionStatus IN (${CLOSED_AS[status]})`;
  throw new LoopwrightError('invalid_input', `status must be one of ${RUN_STATUSES.join(', ')}.`);
}

function timeOf(since: Date | Duration): string {
  try {
    const isTime = typeof since === 'object' || /^\d{4}-\d\d-\d\d/.test(String(since));
    const time = new Date(isTime ? since : Date.now() - msToNumber(since as number));
    if (isTime || time.getTime() <= Date.now()) return new Date(Math.max(0, time.getTime())).toISOString();
  } catch {
    // Refused below.
  }
  throw new LoopwrightError(
    'invalid_input',
    'since must be a duration such as 24h or 7d, or a date such as 2027-01-31.',
  );
}

async function* allRuns(source: Source, query: string): AsyncGenerator<RunSummary> {
  let token = '';
  do {
    const page = await fetchPage(source, query, token, LARGEST_PAGE);
    yield* page.runs;
    token = page.next;
  } while (token);
}

async function fetchPage({ temporal, settings }: Source, query: string, token: string, pageSize: number) {
  const request = { namespace: temporal.options.namespace, query, pageSize };
  const { executions, nextPageToken } = await temporal.workflowService
    .listWorkflowExecutions({ ...request, nextPageToken: Buffer.from(token, 'base64') })
    .catch((error: unknown) => {
      throw token && grpcCodeOf(error) === INVALID_ARGUMENT ? badCursor() : error;
    });
  const runs = executions.map((info) =>
    summaryOf(temporal, info).catch((error: unknown) => {
      // Another application in the namespace may have keys of its own. On our queue, a run must never go unseen.
      if (info.taskQueue === settings.taskQueue) throw error;
      return [];
    }),
  );
  return { runs: (await Promise.all(runs)).flat(), next: Buffer.from(nextPageToken ?? []).toString('base64') };
}

export async function summaryOf(temporal: Client, info: RawWorkflowExecutionInfo): Promise<RunSummary> {
  const memo = await decodePayload<RunMemo>(temporal, info.memo?.fields?.[MEMO_KEY]);
  const status = statusOf(info.status, memo);
  return {
    id: info.execution?.workflowId ?? '',
    agent: memo?.agent,
    status,
    reason: memo?.reason,
    parent: memo?.parent,
    startedAt: memo?.startedAt ?? optionalTsToDate(info.startTime)?.toISOString() ?? '',
    endedAt: optionalTsToDate(info.closeTime)?.toISOString(),
    usage: memo?.usage,
    asks: memo?.asks,
    pending: (status === 'waiting' && memo?.pending) || [],
    taskQueue: info.taskQueue ?? '',
    execution: info.execution?.runId ?? '',
  };
}

function statusOf(status: number | null | undefined, memo: RunMemo | undefined): ListedStatus {
  if (status === EXECUTION_STATUS.running || status === EXECUTION_STATUS.continued)
    return memo?.state === 'waiting' ? 'waiting' : 'running';
  if (status === EXECUTION_STATUS.completed) return memo?.status ?? 'failed';
  return status === EXECUTION_STATUS.cancelled ? 'cancelled' : 'terminated';
}
