// What each way of ending means for a tool call.
import type { CallDecision, Effect } from '../contract';
import { oneLine } from '../text';
import { left } from './budget';
import { type Addition, callId } from './entries';
import { emit } from './journal';
import { effectOf, recordPoll, recordRead, recordWrite } from './ledger';
import { KEPT, pushBounded } from './limits';
import { observe } from './progress';
import { withdraw } from './requests';
import { DEFAULT_CALL_RETRIES, failureOf, retry } from './retries';
import { clearBySuccess, stand } from './standing';
import { type Call, freshAttempt, type RunState } from './state';
import type { Lost, ToolOutcome, ToolReport } from './tasks';

type Said = Omit<Extract<Addition, { kind: 'result' }>, 'kind' | 'call'>;
type Measured = Partial<Pick<ToolReport, 'ms' | 'size' | 'preview'>> & {
  /** For the event, in place of a note that is not fit to show. */
  reason?: string;
};

/** Gives a call its one result. */
export function answerCall(
  state: RunState,
  call: Call,
  decision: CallDecision,
  said: Said,
  measured: Measured = {},
): void {
  call.stage = 'answered';
  call.verdict = decision;
  call.result = { kind: 'result', call: call.number, ...said };
  withdraw(state, (open) => open.call === call.number);
  const { ms = 0, size = 0, preview, reason = said.note } = measured;
  if (preview !== undefined) pushBounded(state.findings, `${call.brief} gave "${preview}"`, KEPT.findings);
  emit(state, {
    type: 'tool_ended',
    callId: callId(call.number),
    tool: call.tool,
    summary: call.brief,
    durationMs: ms,
    resultSize: size,
    decision,
    reason: reason && oneLine(reason, 160),
    preview,
  });
}

export function skip(state: RunState, call: Call, why = ''): void {
  const started = call.attempt.failures > 0;
  answerCall(state, call, 'skipped', {
    note: `${started ? 'Not finished' : 'Not run'}: the run stopped. ${why}`.trim(),
  });
}

type Ended = ToolReport | Lost;

export function onToolOutcome(
  state: RunState,
  call: Call,
  outcome: Ended | Extract<ToolOutcome, { kind: 'deferred' }>,
): void {
  if (outcome.kind === 'deferred') {
    call.slow = true;
    if (outcome.slow) pushBounded(state.model.slowTools, call.tool, KEPT.reads);
  } else if (call.stage === 'reconciling') onReconciled(state, call, outcome);
  else if (call.kind === 'write') onWriteEnded(state, call, outcome);
  else onReadEnded(state, call, outcome);
}

function retryCall(state: RunState, call: Call, outcome: Ended): boolean {
  const failure = outcome.kind === 'lost' ? failureOf(outcome) : { reason: outcome.preview };
  return retry(state, call.attempt, { of: call.tool, allowed: call.retries ?? DEFAULT_CALL_RETRIES, ...failure });
}

const WORKER_LOST = 'Error: the tool stopped responding.';

function onReadEnded(state: RunState, call: Call, outcome: Ended): void {
  const broke = outcome.kind === 'threw' || outcome.kind === 'lost';
  const interrupted = state.cancelled || left(state, 'time') <= 0;
  if ((broke || outcome.retryable) && !interrupted && retryCall(state, call, outcome)) return;
  if (outcome.kind === 'returned') clearBySuccess(state, call);
  else if (broke && !call.free) stand(state, call, 'failed', true);
  recordRead(state, call, outcome.kind !== 'returned');
  finish(
    state,
    call,
    outcome.kind === 'returned' ? 'done' : 'failed',
    outcome.kind === 'lost' ? { note: WORKER_LOST } : outcome,
  );
}

function onWriteEnded(state: RunState, call: Call, outcome: Ended): void {
  if (outcome.kind === 'returned') return settleWrite(state, call, 'done', outcome);
  if (outcome.kind === 'declined') {
    const mayRetry = outcome.retryable && (call.inDoubt || !state.cancelled);
    if (mayRetry && retryCall(state, call, outcome)) return;
    // After a lost attempt, the tool's word that this one did nothing says nothing of that one.
    if (!call.inDoubt) return settleWrite(state, call, 'failed', outcome);
  } else {
    call.inDoubt = true;
    if (call.idempotent && retryCall(state, call, outcome)) return;
  }
  giveUpOnWrite(state, call);
}

const UNKNOWN = { note: 'Error: the outcome is unknown. It may or may not have happened. Do not try it again.' };

function giveUpOnWrite(state: RunState, call: Call): void {
  if (!call.reconciles) return settleWrite(state, call, 'unknown', UNKNOWN);
  call.stage = 'reconciling';
  call.attempt = freshAttempt();
}

/** `reconcile` reports like a tool: it returns for done, declines for failed, and throws when it cannot tell. */
function onReconciled(state: RunState, call: Call, outcome: Ended): void {
  if (outcome.kind === 'returned') return settleWrite(state, call, 'done', outcome);
  if (outcome.kind === 'declined') return settleWrite(state, call, 'failed', outcome);
  const worthRetrying = outcome.kind === 'lost' || outcome.retryable;
  if (!worthRetrying || !retryCall(state, call, outcome)) settleWrite(state, call, 'unknown', UNKNOWN);
}

export function settleWrite(
  state: RunState,
  call: Call,
  outcome: Exclude<Effect['outcome'], 'rejected'>,
  result: ToolReport | { note: string },
): void {
  recordWrite(state, call, effectOf(call, outcome));
  if (outcome === 'done') clearBySuccess(state, call);
  else if (outcome === 'failed') stand(state, call, 'failed', call.repeatable === true);
  finish(state, call, outcome, result, outcome);
}

function finish(
  state: RunState,
  call: Call,
  decision: CallDecision,
  result: ToolReport | { note: string },
  write?: Said['write'],
): void {
  if (call.pollMs) recordPoll(state, call);
  if ('note' in result) {
    observe(state, call, { digest: decision, gist: decision, preview: result.note });
    return answerCall(state, call, decision, { note: result.note, write }, { preview: result.note });
  }
  const { digest, gist = digest, preview, content } = result;
  observe(state, call, { digest, gist, preview, changed: write === 'done' });
  const note = call.approval?.edited && '[Ran with the arguments as a person edited them.]';
  answerCall(state, call, decision, { content, note, write }, result);
}
