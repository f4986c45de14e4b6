// The list of what waits for a person.
import type { Decision, PendingRequest } from '../contract';
import { isoTime } from './clock';
import { emit } from './journal';
import { forgetReads } from './ledger';
import { KEPT, pushBounded } from './limits';
import type { OpenRequest, RunState } from './state';

type Question = Omit<PendingRequest, 'requestId' | 'agent' | 'since' | 'expiresAt'>;

export function ask(state: RunState, question: Question, about: Omit<OpenRequest, 'request' | 'key'> = {}): void {
  const timeout = state.settings?.approvalTimeoutMs;
  const request: PendingRequest = {
    requestId: `${state.parent?.requestPrefix ?? ''}r${++state.requestCount}`,
    agent: state.agent,
    ...question,
    since: isoTime(state.now),
    expiresAt: timeout === undefined ? undefined : isoTime(state.now + timeout),
  };
  listRequest(state, { request, key: state.key, head: state.head, ...about });
}

/** The list is replaced, never edited, so that a driver can tell by identity that it changed. */
export function listRequest(state: RunState, open: OpenRequest): void {
  state.requests = [...state.requests, open];
  state.totals.asks += 1;
  const { requestId, kind, summary } = open.request;
  emit(state, { type: 'request_opened', requestId, kind, summary });
}

export function closeRequest(
  state: RunState,
  open: OpenRequest,
  decision: Decision['decision'],
  by?: string,
): Decision {
  const { requestId, since } = open.request;
  const record = { requestId, decision, by, at: isoTime(state.now) };
  state.requests = state.requests.filter((other) => other !== open);
  pushBounded(state.decided, record, KEPT.decisions);
  forgetReads(state);
  emit(state, { type: 'request_closed', requestId, decision, by, waitedMs: state.now - Date.parse(since) });
  return record;
}

export function withdraw(state: RunState, matches: (open: OpenRequest) => boolean): void {
  for (const open of state.requests.filter(matches)) closeRequest(state, open, 'withdrawn');
}

export const findRequest = (state: RunState, requestId: string): OpenRequest | undefined =>
  state.requests.find(({ request }) => request.requestId === requestId);

/** Only the root run expires requests, so that an expiry cannot cross a decision on its way down. */
export const expiryOf = (state: RunState, { request }: OpenRequest): number =>
  state.parent || request.expiresAt === undefined ? Infinity : Date.parse(request.expiresAt);
