// Runs the calls of one reply: in order, neighbours of a kind together, and each to exactly one result.
import { clip, oneLine } from '../text';
import { budgetStop, left, timeLeft } from './budget';
import { answerCall, settleWrite, skip } from './call-results';
import { admitDelegation, delegate } from './children';
import { end, fail, stopShort } from './endings';
import { place, trace } from './journal';
import { forgetReads, idempotencyKeyFor, ledgerIsFull, nextPollAt, recordRepeatedRead, rule } from './ledger';
import { MAX } from './limits';
import { changePlan, describePlan, needsPlan, NO_PLAN } from './plan';
import { judgeStep, observe, observeRepeat } from './progress';
import { ask } from './requests';
import { isDue, launch } from './retries';
import { standingStop } from './standing';
import { type ActPhase, type Call, enter, freshAttempt, halt, openCalls, type RunState, type Stop } from './state';
import { type Command, type RecordedCall, spellOut, type Work } from './tasks';

export function beginCalls(state: RunState, planned: RecordedCall[], about: Omit<ActPhase, 'kind' | 'calls'>): void {
  const calls = planned.map((call, index): Call => ({
    brief: call.brief ?? spellOut(call),
    ...call,
    number: ++state.callCount,
    index,
    stage: 'queued',
    attempt: freshAttempt(),
  }));
  const phase: ActPhase = { kind: 'act', calls, ...about };
  enter(state, phase);
  delete state.draft;
  if (needsPlan(state)) return;
  // People get a reply's requests together. A call with a twin before it waits to see how the twin fares.
  const affordable = calls
    .filter((call) => call.kind !== 'invalid')
    .slice(0, Math.min(calls.length, left(state, 'toolCalls')));
  for (const call of affordable) {
    const ruling = rule(state, call);
    const hasTwin = !call.repeatable && calls.find(({ digest }) => digest === call.digest) !== call;
    if (ruling.run && ruling.needsApproval && !hasTwin) askApproval(state, phase, call);
  }
}

function askApproval(state: RunState, phase: ActPhase, call: Call): void {
  call.stage = 'asking';
  const summary = call.repeat ? `${call.brief} (again)` : call.brief;
  ask(
    state,
    { kind: 'tool', tool: call.tool, input: call.input, reason: phase.reason, summary },
    { call: call.number },
  );
}

/** Starts whatever can start. When every call has its result, the step ends. */
export function advanceCalls(state: RunState, phase: ActPhase): Command[] {
  if (left(state, 'time') <= 0) halt(state, budgetStop(state, 'time'));
  const group = admitGroup(state, phase);
  if (phase.halt || state.cancelled) abandonIdleCalls(state, phase);
  if (openCalls(state).length === 0) {
    endStep(state, phase);
    return [];
  }
  const due = group.filter((call) => call.stage !== 'answered' && isDue(state, call.attempt));
  if (due[0]?.kind === 'agent') return due.length === group.length ? delegate(state, due) : [];
  return due.map((call) => toolCommand(state, phase, call));
}

/** The calls at the front of the reply that may run together. */
function admitGroup(state: RunState, phase: ActPhase): Call[] {
  const group: Call[] = [];
  for (const call of openCalls(state)) {
    if (group.length > 0 && !joins(group, call)) break;
    if (call.stage === 'queued' && !phase.halt && !state.cancelled) admit(state, phase, call);
    if (call.stage === 'asking' || call.stage === 'queued') break;
    if (call.stage !== 'answered') group.push(call);
  }
  return group;
}

function joins(group: Call[], call: Call): boolean {
  // Sub-agents go in waves, since a wave shares out all that the run has left.
  const waveIsOut = call.kind === 'agent' && call.stage === 'queued' && group.some(({ share }) => share);
  return (
    (call.kind === 'read' || call.kind === 'agent') &&
    !waveIsOut &&
    group.length < MAX.callsAtOnce &&
    group.every((other) => other.kind === call.kind && other.digest !== call.digest)
  );
}

/** Answers the call on the spot, puts it before a person, or lets it run. */
function admit(state: RunState, phase: ActPhase, call: Call): void {
  if (call.kind === 'report') return report(state, phase, call);
  const error =
    call.kind === 'plan' ? changePlan(state, call) : (call.error ?? (needsPlan(state) ? NO_PLAN : undefined));
  if (error) {
    const shown = new Map(call.masks).get(error) ?? error;
    observe(state, call, { digest: 'invalid', gist: 'invalid', preview: oneLine(shown, 120) });
    return answerCall(state, call, 'invalid', { note: `Error: ${error}` }, { reason: `Error: ${shown}` });
  }
  if (call.kind === 'plan') return answerCall(state, call, 'done', { note: 'Plan saved.' });

  const ruling = rule(state, call);
  if (!ruling.run) {
    observeRepeat(state, call, ruling.sameAs);
    recordRepeatedRead(state, call);
    return answerCall(state, call, ruling.decision, { note: ruling.note, sameAs: ruling.sameAs });
  }
  if (!call.free && left(state, 'toolCalls') < 1) return halt(state, budgetStop(state, 'toolCalls'));
  if (ledgerIsFull(state, call)) {
    return halt(state, {
      reason: 'budget',
      limit: 'writes',
      cause: `A run may make ${MAX.distinctWrites} distinct writes.`,
    });
  }
  if (ruling.needsApproval) return askApproval(state, phase, call);
  if (call.kind === 'agent' && !admitDelegation(state, call)) return;

  call.stage = 'admitted';
  if (!call.free) state.usage.toolCalls += 1;
  if (call.kind === 'write') call.idempotencyKey = idempotencyKeyFor(state, call);
  call.attempt.notBefore = nextPollAt(state, call);
  if (call.attempt.notBefore !== undefined) forgetReads(state);
}

function report(state: RunState, phase: ActPhase, call: Call): void {
  const account = call.input as NonNullable<Stop['account']>;
  const need = account.missing?.length ? '' : (phase.reason ?? 'The model did not say what it needs.');
  const own: Stop = state.progress.warned
    ? { reason: 'no_progress', cause: `The last steps found nothing new: ${state.progress.quote}.` }
    : { reason: 'needs_input', cause: need };
  const stop = state.standing.length > 0 ? standingStop(state) : phase.last ? budgetStop(state, phase.last) : own;
  halt(state, { ...stop, account });
  answerCall(state, call, 'done', { note: 'Reported. The run stopped here.' });
}

/** A halted reply starts nothing new, but a write that may have landed is still seen through. */
function abandonIdleCalls(state: RunState, { halt: stop }: ActPhase): void {
  const why = state.cancelled ? 'The run was cancelled.' : stop?.cause;
  // Running out of tool calls stops only the calls that were not charged.
  const interrupted = state.cancelled || left(state, 'time') <= 0 || stop?.limit !== 'toolCalls';
  for (const call of openCalls(state)) {
    const admitted = call.stage === 'admitted' || call.stage === 'reconciling';
    if (call.attempt.since !== undefined || call.inDoubt || (admitted && !interrupted)) continue;
    if (call.kind === 'write' && call.attempt.failures > 0)
      settleWrite(state, call, 'failed', { note: `Error: it failed. ${why}` });
    else skip(state, call, why);
  }
}

function toolCommand(state: RunState, phase: ActPhase, call: Call): Work {
  const { attempt, tool } = call;
  const write = call.kind === 'write';
  const reconcile = call.stage === 'reconciling';
  const quick =
    !write &&
    !call.slow &&
    !state.settings?.uncached &&
    !state.model.slowTools.includes(tool) &&
    attempt.failures + attempt.stalls === 0;
  launch(state, attempt);
  const note = reconcile ? 'reconcile ' : attempt.failures > 0 ? `retry ${attempt.failures} of ` : '';
  return {
    kind: 'tool',
    call: call.number,
    summary: `Step ${state.usage.steps}: ${note}${call.brief}`,
    stalled: attempt.stalls > 0,
    mode: quick ? 'quick' : !write || reconcile ? 'read' : call.idempotent ? 'idempotent' : 'once',
    task: {
      ...place(state),
      tool,
      call: call.number,
      ...(call.truncated ? { index: call.index } : { input: call.input }),
      write: write || undefined,
      approved: call.approval && true,
      idempotencyKey: call.idempotencyKey,
      reconcile: reconcile || undefined,
      plannedAt: phase.plannedAt,
      timeLeft: write ? undefined : timeLeft(state),
      quick: quick || undefined,
    },
  };
}

function endStep(state: RunState, { calls, decisions = [], halt: halted, broken }: ActPhase): void {
  state.unsent.push(...calls.flatMap((call) => call.result ?? []), ...decisions);
  if (state.plan && calls.some((call) => call.kind === 'plan')) {
    state.unsent.push({ kind: 'plan', text: describePlan(state.plan) });
  }
  trace(state, calls.map((call) => `${call.brief} → ${call.verdict}`).join('; '));
  const reads = new Set(calls.flatMap((call) => (call.kind === 'read' ? call.tool : [])));
  state.model.reads = clip([...reads].join(', '), 70) || undefined;
  if (state.cancelled) return end(state, { status: 'cancelled' });
  if (broken) return fail(state, broken.reason, broken.message);
  // A message that came while the model was asking for input may be that input.
  const answered = halted?.reason === 'needs_input' && state.inbox.length > 0;
  const stop = (answered ? undefined : halted) ?? judgeStep(state);
  if (stop) stopShort(state, stop);
  else enter(state, { kind: 'think' });
}
