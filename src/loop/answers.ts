// What stands between a final answer and `ok`.
import { clip, oneLine } from '../text';
import { budgetStop, timeLeft } from './budget';
import { accept, answerText, conclude, readJsonObject, stopShort } from './endings';
import { emit, place, trace, visibleEffects } from './journal';
import { unknownStop } from './ledger';
import { KEPT } from './limits';
import { needsPlan, NO_PLAN, openSteps } from './plan';
import { escalate } from './progress';
import { DEFAULT_CALL_RETRIES, failureOf, retry, takeRetry, THREW } from './retries';
import { allReplaceable, standingStop } from './standing';
import { type Answer, enter, type RunState, type Stop } from './state';
import type { Lost, Mishap, VerifyOutcome, Work } from './tasks';

const FAILED_CHECKS_TO_ESCALATE = 2;

export function onAnswer(state: RunState, answer: Answer): void {
  trace(state, 'answered');
  state.draft = clip(answerText(answer), KEPT.guessChars);
  if (state.inbox.length > 0) return enter(state, { kind: 'think' });
  if (state.ledger.unknown.length > 0) return conclude(state, unknownStop(state));
  if (needsPlan(state)) return sendBack(state, NO_PLAN);
  const open = openSteps(state);
  if (open.length > 0) {
    const why = `These steps of the plan are still open: ${open.join('; ')}. Finish them, or mark them with update_plan.`;
    return sendBack(state, why);
  }
  if (state.settings?.check) enter(state, { kind: 'check', answer });
  else acceptUnlessFailuresStand(state, answer);
}

function acceptUnlessFailuresStand(state: RunState, answer: Answer): void {
  if (state.standing.length === 0) return accept(state, answer);
  const stop = standingStop(state);
  emit(state, { type: 'answer_checked', decision: 'stopped', reason: stop.cause });
  stopShort(state, stop, allReplaceable(state) ? answer : undefined);
}

/** Returns a reply to the model, at the price of a retry. */
export function sendBack(state: RunState, why: string, otherwise?: Stop): void {
  const retried = takeRetry(state);
  // The words may quote the answer, and events are shown more widely than answers are.
  emit(state, {
    type: 'answer_checked',
    decision: retried ? 'sent_back' : 'stopped',
    reason: oneLine(why.split(':')[0] ?? '', 200),
  });
  state.unsent.push({ kind: 'notice', text: why });
  if (retried) return enter(state, { kind: 'think' });
  const stop = otherwise ?? { ...budgetStop(state, 'retries'), cause: `No retries are left. ${why}` };
  if (state.draft) conclude(state, stop);
  else stopShort(state, stop);
}

export const verifyCommand = (state: RunState, answer: Answer): Work => ({
  kind: 'verify',
  summary: `Step ${state.usage.steps}: verify the answer`,
  task: { ...place(state), output: answer.output, effects: visibleEffects(state), timeLeft: timeLeft(state) },
});

export function onVerified(state: RunState, answer: Answer, outcome: Exclude<VerifyOutcome, Mishap> | Lost): void {
  if (outcome.kind === 'verified') return onChecked(state, answer, outcome.objection);
  const failure = outcome.kind === 'lost' ? failureOf(outcome) : THREW;
  if (retry(state, state.attempt, { of: 'verify', allowed: DEFAULT_CALL_RETRIES, ...failure })) return;
  giveUpChecking(state, failure.reason);
}

export const giveUpChecking = (state: RunState, why: string): void =>
  conclude(state, { reason: 'unverified', cause: `The answer could not be checked. ${why}` });

export function criticQuestion(state: RunState, answer: Answer): string {
  return [
    'Stop working and act as a strict reviewer. Does this answer meet the original goal, going by the tool results above?',
    `Answer: ${clip(answerText(answer), 8000)}`,
    ...(state.plan ? [`It is done when: ${state.plan.done_when}`] : []),
    ...(state.standing.length > 0
      ? [`It must not pass if it depends on any of this: ${standingStop(state).cause}`]
      : []),
    'Use no tool. Reply with only this JSON: {"pass": true or false, "reason": "what is wrong or missing"}',
  ].join('\n');
}

export function onCritique(state: RunState, answer: Answer, text: string): void {
  const { pass, reason } = readJsonObject(text) ?? {};
  if (typeof pass !== 'boolean') {
    const failure = { of: 'critic', reason: 'It gave no verdict.', allowed: DEFAULT_CALL_RETRIES, delayMs: 0 };
    if (retry(state, state.attempt, failure)) return;
    return giveUpChecking(state, 'The critic gave no verdict.');
  }
  onChecked(state, answer, pass ? undefined : (typeof reason === 'string' && reason) || 'The critic gave no reason.');
}

function onChecked(state: RunState, answer: Answer, objection?: string): void {
  if (objection === undefined) {
    // The critic that stands in for a missing `verify` was not chosen by the author, so it excuses no failure.
    if (state.settings?.check !== 'plan') state.standing = [];
    return acceptUnlessFailuresStand(state, answer);
  }
  const cause = `The answer failed its check: ${clip(objection, 4000)}`;
  if (++state.failedChecks >= FAILED_CHECKS_TO_ESCALATE) escalate(state, 'The answer keeps failing its check.');
  sendBack(state, cause, { reason: 'unverified', cause });
}
