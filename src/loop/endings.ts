import type { Ending, FailedReason, Incomplete, IncompleteReason } from '../contract';
import { clip, isRecord, oneLine } from '../text';
import { chargeUnreported, left } from './budget';
import { callId } from './entries';
import { describeEffect, emit, trace } from './journal';
import { unknownStop } from './ledger';
import { KEPT } from './limits';
import { openSteps } from './plan';
import { ask, withdraw } from './requests';
import { clearByReplacement, replacementsFor, standingStop } from './standing';
import { type Answer, enter, type RunState, type Stop, unreadChars } from './state';

/** Stops short of `ok`, through a closing call if one can add something and the budget allows it. */
export function stopShort(state: RunState, stop: Stop, answer?: Answer): void {
  // A model that is told a spending limit is near closes the run in its last ordinary call.
  const spent = stop.limit !== undefined && !['toolCalls', 'retries', 'writes'].includes(stop.limit);
  const pointless = stop.account || spent || stop.reason === 'model_unavailable';
  if (pointless || left(state, 'steps') < 1 || left(state, 'time') <= 0) conclude(state, stop);
  else enter(state, { kind: 'close', stop, answer });
}

export function closingQuestion(state: RunState, stop: Stop, answer?: Answer): string {
  const fields =
    '"bestGuess": "what you tried and learned, and your best answer so far", ' +
    '"missing": ["what is still needed"], "nextStep": "what should happen next"';
  if (!answer) return `The run must stop. ${stop.cause} Use no tool. Reply with only this JSON: {${fields}}`;
  const later = new Set(state.standing.flatMap((failure) => replacementsFor(state, failure)));
  return [
    'Your answer cannot be accepted while these writes have not succeeded:',
    ...state.standing.map((failure) => `${callId(failure.call)}: ${failure.brief} (${failure.outcome})`),
    'Later writes that succeeded:',
    ...[...later].map((effect) => `${effect.callId}: ${describeEffect(effect)}`),
    'One replaces another only if it achieved the same purpose for the same target. A write to something else does not.',
    `Use no tool. Reply with only this JSON: {"replaced": {"<failed id>": "<id of its replacement, if any>"}, ${fields}}`,
  ].join('\n');
}

/** Ends on the closing call's reply; an empty one leaves the ending to the trace. */
export function finishClosing(state: RunState, stop: Stop, answer: Answer | undefined, text: string): void {
  const json = readJsonObject(text);
  if (answer && isRecord(json?.replaced)) {
    clearByReplacement(state, json.replaced);
    if (state.standing.length === 0) return accept(state, answer);
  }
  const words = (value: unknown) => (typeof value === 'string' && value.trim()) || undefined;
  const missing = Array.isArray(json?.missing) ? json.missing.flatMap((item) => words(item) ?? []) : [];
  const account = json
    ? { bestGuess: words(json.bestGuess), missing, nextStep: words(json.nextStep) }
    : { bestGuess: words(text) };
  conclude(state, { ...(answer ? standingStop(state) : stop), account });
}

/** Models wrap JSON in fences and prose. */
export function readJsonObject(text: string): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(text.slice(text.indexOf('{'), text.lastIndexOf('}') + 1));
    return isRecord(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

export const answerText = ({ output }: Answer): string =>
  typeof output === 'string' ? output : JSON.stringify(output);

export function accept(state: RunState, answer: Answer): void {
  // A message that arrived meanwhile may change the answer.
  if (state.inbox.length > 0) return enter(state, { kind: 'think' });
  emit(state, { type: 'answer_checked', decision: 'accepted' });
  end(state, { status: 'ok', output: answer.output });
}

/** Builds the incomplete result, and returns it or parks it before a person. */
export function conclude(state: RunState, given: Stop): void {
  const stop = state.ledger.unknown.length > 0 ? { ...unknownStop(state), account: given.account } : given;
  const ending = describe(state, stop);
  const canCarryOn = ending.reason !== 'approval_expired' && ending.limit !== 'writes';
  if (state.settings?.waits && canCarryOn) park(state, ending);
  else end(state, ending, given.cycle);
}

const NEXT_STEPS: Record<IncompleteReason, string> = {
  budget: 'Carry on with more budget.',
  no_progress: 'Give the agent more to go on, or check the tool that it kept calling.',
  needs_input: 'Supply what is missing and carry on.',
  tool_failed: 'Fix what made the call fail, then carry on.',
  effect_unknown: 'Look up whether the write happened, then carry on with resolve set to "done" or "failed".',
  rejected: 'Tell the agent what to do instead, or leave it undone.',
  approval_expired: 'Follow up when someone can decide.',
  unverified: 'Review the best guess against what the check objected to.',
  model_unavailable: 'Carry on once the model can be reached.',
};

const RESOLVE_BY_FOLLOW_UP =
  'Look up whether the write happened. To carry on, start a follow-up with onIncomplete "wait", ' +
  'and approve its request with resolve set to "done" or "failed".';
const UNREAD = 'The model has not read the latest message. It will if the run is carried on.';

function describe(state: RunState, { reason, limit, cause, account = {} }: Stop): Incomplete {
  const learned = state.findings.length > 0 ? `So far: ${state.findings.join('; ')}` : 'Nothing was learned yet.';
  const unchecked = state.draft && `Not accepted: ${state.draft}`;
  const open = openSteps(state);
  // The loop's own account comes first: it holds whatever the model says.
  const missing = [
    cause,
    unreadChars(state) > 0 ? UNREAD : '',
    ...open,
    ...(account.missing ?? []).slice(0, 20),
  ].filter(Boolean);
  return {
    status: 'incomplete',
    reason,
    limit,
    bestGuess: clip(account.bestGuess ?? unchecked ?? learned, KEPT.guessChars),
    missing: [...new Set(missing)].map((item) => clip(item, 1000)),
    nextStep: clip(nextStepFor(state, reason, account.nextStep), 1000),
  };
}

function nextStepFor(state: RunState, reason: IncompleteReason, modelsOwn?: string): string {
  if (reason === 'effect_unknown') return state.settings?.waits ? NEXT_STEPS[reason] : RESOLVE_BY_FOLLOW_UP;
  const [open] = openSteps(state);
  return modelsOwn ?? (open ? `${NEXT_STEPS[reason]} Next in the plan: ${open}` : NEXT_STEPS[reason]);
}

export function park(state: RunState, ending: Incomplete): void {
  enter(state, { kind: 'parked', ending });
  const { reason, limit, missing, nextStep } = ending;
  const unknown = state.ledger.unknown[0]?.effect;
  const summary = `Stopped: ${reason}${limit ? ` (${limit})` : ''}${unknown ? ` (${oneLine(unknown.tool, 64)})` : ''}`;
  ask(
    state,
    {
      kind: 'incomplete',
      reason,
      limit: limit === 'writes' ? undefined : limit,
      missing,
      nextStep,
      summary,
      tool: unknown?.tool,
      input: unknown?.input,
    },
    unknown ? { needsResolve: true } : {},
  );
}

export function fail(state: RunState, reason: FailedReason, message: string): void {
  end(state, { status: 'failed', reason, message: clip(message, 2000) });
}

export function end(state: RunState, ending: Ending | { status: 'cancelled' }, cycle?: string[]): void {
  withdraw(state, () => true);
  const { unbilled, lastSpent } = state.model;
  if (lastSpent) unbilled.forEach(() => chargeUnreported(state, lastSpent));
  enter(state, { kind: 'ended', ending, cycle });
  const reason = 'reason' in ending ? ending.reason : undefined;
  if (ending.status !== 'ok') trace(state, reason ? `${ending.status}: ${reason}` : ending.status);
  emit(state, { type: 'run_ended', status: ending.status, reason, usage: { ...state.usage }, asks: state.totals.asks });
}
