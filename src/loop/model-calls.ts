// Asking the model, and dealing with what comes back.
import { oneLine } from '../text';
import { criticQuestion, giveUpChecking, onAnswer, onCritique, sendBack } from './answers';
import { budgetStop, charge, left, remaining, tellOfNearLimit } from './budget';
import { beginCalls } from './calls';
import { closingQuestion, conclude, fail, finishClosing } from './endings';
import { emit, place, trace } from './journal';
import { DEFAULT_CALL_RETRIES, failureOf, retry } from './retries';
import { enter, freshAttempt, type RunState } from './state';
import type { Lost, ModelReport, ModelSlot, ModelTask, Work } from './tasks';

/** How long a run stays with a fallback before it tries the preferred model again. */
const FALLBACK_MS = 5 * 60_000;
const LONGEST_WAIT_BEFORE_FALLBACK_MS = 30_000;
const STEPS_BETWEEN_SUMMARIES = 3;

function chain({ model, settings }: RunState): ModelSlot[] {
  const fallbacks = Array.from({ length: settings?.fallbacks ?? 0 }, (_, index) => index);
  return model.escalated ? ['strong', 'main', ...fallbacks] : ['main', ...fallbacks];
}

const slotOf = (state: RunState): ModelSlot => chain(state)[state.model.fallback?.depth ?? 0] ?? 'main';

function purposeOf(state: RunState): Pick<ModelTask, 'purpose' | 'ask'> {
  const { phase } = state;
  if (phase.kind === 'close') return { purpose: 'closing', ask: closingQuestion(state, phase.stop, phase.answer) };
  if (phase.kind === 'check') return { purpose: 'critic', ask: criticQuestion(state, phase.answer) };
  return phase.kind === 'think' && phase.summarise ? { purpose: 'summary' } : {};
}

export function modelCommand(state: RunState): Work {
  const { model, usage, opening, parent } = state;
  const purpose = purposeOf(state);
  if (!purpose.purpose) prepareStep(state);
  const slot = slotOf(state);
  const { toolCalls: _toolCalls, retries: _retries, ...spendable } = remaining(state);
  // Sums of prices grow long tails of digits, which history can do without.
  if (spendable.usd) spendable.usd = Math.floor(spendable.usd * 1e8) / 1e8;
  const step = usage.steps + (purpose.purpose === 'critic' ? 0 : 1);
  return {
    kind: 'model',
    summary: `Step ${step}: ${titleOf(state, slot, purpose.purpose)}`,
    task: {
      ...place(state),
      ...purpose,
      step,
      open: opening && { ...opening, parent: parent && { share: parent.share, transcript: parent.transcript } },
      add: state.unsent,
      sensitive: state.unsentSensitive,
      left: state.settings && spendable,
      slot: slot === 'main' ? undefined : slot,
      unbilled: model.unbilled.length > 0 ? model.unbilled : undefined,
      overflowAt: model.overflowAt,
      replyCap: model.replyCap,
      mustShrink: model.mustShrink,
      noSummary: usage.steps < (model.noSummaryBefore ?? 0) || undefined,
    },
  };
}

function titleOf({ model }: RunState, slot: ModelSlot, purpose: ModelTask['purpose']): string {
  if (purpose) return { summary: 'summarise the context', closing: 'closing account', critic: 'critic' }[purpose];
  const name = slot === 'main' ? 'model' : slot === 'strong' ? 'stronger model' : 'fallback model';
  // The Temporal UI's timeline leaves out the summaries of local activities, so the next step names them.
  return model.reads ? `${name}, after ${model.reads}` : name;
}

function prepareStep(state: RunState): void {
  if (state.inbox.length > 0) {
    if (state.inbox.some((addition) => addition.kind === 'person')) state.ledger.heardAt = state.callCount;
    state.unsent.push(...state.inbox.splice(0));
  }
  const { fallback } = state.model;
  if (fallback && state.attempt.failures === 0 && state.now - fallback.since > FALLBACK_MS) delete state.model.fallback;
  if (state.settings) tellOfNearLimit(state);
}

export function onModelLost(state: RunState, lost: Lost): void {
  state.model.unbilled = [...state.model.unbilled, slotOf(state)];
  const { reason, delayMs } = failureOf(lost);
  onFailure(state, reason, { delayMs });
}

export function onModelReport(state: RunState, report: ModelReport, askedAt: number): void {
  if (report.opened && !state.settings) {
    state.settings = report.opened;
    state.limits = report.opened.limits;
    // The activity has refused any retry that these limits do not allow.
    state.usage.retries = Math.min(state.usage.retries, state.limits.retries ?? Infinity);
  }
  if (report.traceparent) state.traceparent = report.traceparent;
  charge(state.usage, report.spent);
  state.model.unbilled = [];
  switch (report.kind) {
    case 'replied':
      return onReply(state, report, askedAt);
    case 'needs_summary':
      return enter(state, { kind: 'think', summarise: true });
    case 'summarised':
      noteReply(state, report, 'summary', report.head ? 'noted' : 'unusable');
      if (report.head) advanceTranscript(state, report.head);
      return resumeAfterSummary(state, report.head ? 1 : STEPS_BETWEEN_SUMMARIES);
    case 'said':
      return onSaid(state, report);
    case 'over_budget':
      if (!abandonSideCall(state)) conclude(state, budgetStop(state, report.limit));
      return;
    case 'overflow':
      if (abandonSideCall(state)) return;
      // The activity never sends a request that is no smaller, so this ends.
      state.model.overflowAt = report.overflowAt ?? state.model.overflowAt;
      state.model.mustShrink = report.overflowAt === undefined ? undefined : true;
      state.model.replyCap = report.replyCap ?? state.model.replyCap;
      return emit(state, { type: 'attempt_failed', of: 'model', decision: 'retry', reason: report.message });
    case 'fault':
      return onFault(state, report);
  }
}

function advanceTranscript(state: RunState, head: string): void {
  state.head = head;
  state.unsent = [];
  delete state.unsentSensitive;
  delete state.opening;
}

function onReply(state: RunState, report: Extract<ModelReport, { kind: 'replied' }>, askedAt: number): void {
  const { reply } = report;
  state.usage.steps += 1;
  state.model.lastSpent = report.spent;
  delete state.model.mustShrink;
  delete state.model.reads;
  advanceTranscript(state, report.head);
  const decision = reply.kind === 'calls' ? 'call_tools' : reply.kind === 'answer' ? 'answer' : 'unusable';
  const [prefix, summary, messages, replies, results, hiddenThrough] = report.context;
  state.model.hiddenThrough = hiddenThrough;
  const context = { prefix, summary, messages, replies, results };
  noteReply(state, report, 'step', decision, { context, text: report.text, reason: reasonFor(reply) });
  switch (reply.kind) {
    case 'calls':
      return beginCalls(state, reply.calls, { reason: report.text, plannedAt: askedAt, last: report.last });
    case 'answer':
      return onAnswer(state, { output: reply.output });
    case 'unusable':
      trace(state, `sent back: ${reasonFor(reply)}`);
      return sendBack(state, reply.why);
    case 'refused':
      return fail(state, 'model_refused', reply.message);
  }
}

function reasonFor(reply: Extract<ModelReport, { kind: 'replied' }>['reply']): string | undefined {
  if (reply.kind === 'calls') return oneLine(reply.calls.map((call) => call.tool).join(', '), 200);
  return reply.kind === 'unusable' ? oneLine(reply.why.split(':')[0] ?? '', 200) : undefined;
}

type Replied = Extract<RunState['events'][number], { type: 'model_replied' }>;

function noteReply(
  state: RunState,
  { model, ms, spent }: ModelReport,
  purpose: Replied['purpose'],
  decision: Replied['decision'],
  details?: Pick<Replied, 'context' | 'text' | 'reason'>,
): void {
  emit(state, { type: 'model_replied', model, purpose, durationMs: ms, ...spent, decision, ...details });
}

function onSaid(state: RunState, report: Extract<ModelReport, { kind: 'said' }>): void {
  const { phase } = state;
  if (phase.kind === 'close') {
    state.usage.steps += 1;
    noteReply(state, report, 'closing', 'noted');
    finishClosing(state, phase.stop, phase.answer, report.text);
  } else if (phase.kind === 'check') {
    noteReply(state, report, 'critic', 'noted');
    onCritique(state, phase.answer, report.text);
  }
}

function resumeAfterSummary(state: RunState, pause: number): void {
  state.model.noSummaryBefore = state.usage.steps + pause;
  enter(state, { kind: 'think' });
}

/** A run can do without a summary or a closing account, so each gets one attempt. */
function abandonSideCall(state: RunState): boolean {
  const { phase } = state;
  if (phase.kind === 'close') finishClosing(state, phase.stop, phase.answer, '');
  else if (phase.kind === 'think' && phase.summarise) resumeAfterSummary(state, STEPS_BETWEEN_SUMMARIES);
  else return false;
  return true;
}

function onFault(state: RunState, { fault, message, retryAfterMs }: Extract<ModelReport, { kind: 'fault' }>): void {
  // Time, a cancellation or a worker's shutdown interrupted it. The loop sees to the first two, and asks again otherwise.
  if (fault === 'aborted') return;
  if (fault !== 'invalid') onFailure(state, message, { final: fault === 'unavailable', delayMs: retryAfterMs });
  else if (state.phase.kind === 'check') giveUpChecking(state, message);
  else if (!abandonSideCall(state)) fail(state, 'model_error', message);
}

/** Retry within the budget, then the next fallback, then stop. */
function onFailure(state: RunState, reason: string, { final, delayMs }: { final?: boolean; delayMs?: number }): void {
  if (abandonSideCall(state)) return emit(state, { type: 'attempt_failed', of: 'model', decision: 'stop', reason });
  const depth = (state.model.fallback?.depth ?? 0) + 1;
  const hasFallback = depth < chain(state).length;
  const patience = Math.min(left(state, 'time'), hasFallback ? LONGEST_WAIT_BEFORE_FALLBACK_MS : Infinity);
  const allowed = hasFallback ? DEFAULT_CALL_RETRIES : Infinity;
  const worthRetrying = !final && (delayMs ?? 0) <= Math.max(0, patience);
  if (worthRetrying && retry(state, state.attempt, { of: 'model', reason, allowed, delayMs })) return;

  emit(state, { type: 'attempt_failed', of: 'model', decision: hasFallback ? 'fallback' : 'stop', reason });
  if (!hasFallback) {
    return conclude(state, { reason: 'model_unavailable', cause: `The model is unavailable. ${reason}` });
  }
  state.model.fallback = { depth, since: state.now };
  state.attempt = freshAttempt();
}
