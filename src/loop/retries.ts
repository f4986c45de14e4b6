// The run's one retry layer. Each attempt is an activity of its own, so every one is counted and shown in history.
import { left } from './budget';
import { credit } from './clock';
import { emit } from './journal';
import type { Attempt, RunState } from './state';
import type { Lost } from './tasks';

export const DEFAULT_CALL_RETRIES = 2;

const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 8000;

/** Spread by the clock's low digits, so that runs which failed together do not return together. */
function backoff(state: RunState, count: number): number {
  const delay = Math.min(LONGEST_DELAY_MS, FIRST_DELAY_MS * 2 ** count);
  return Math.round(delay * (0.75 + (state.now % 100) / 400));
}

export function takeRetry(state: RunState): boolean {
  if (left(state, 'retries') < 1) return false;
  state.usage.retries += 1;
  return true;
}

interface Failure {
  of: string;
  reason: string;
  /** The most retries for this piece of work; the run's budget may allow fewer. */
  allowed: number;
  delayMs?: number;
}

/** Schedules another attempt if both the work's allowance and the run's budget have one left. */
export function retry(state: RunState, attempt: Attempt, { of, reason, allowed, delayMs }: Failure): boolean {
  if (attempt.failures >= allowed || !takeRetry(state)) return false;
  attempt.notBefore = state.now + (delayMs ?? backoff(state, attempt.failures));
  attempt.failures += 1;
  emit(state, { type: 'attempt_failed', of, decision: 'retry', reason });
  return true;
}

export const THREW = { reason: 'It threw; the worker log has the cause.' };

/** Noticing a dead worker took long enough, so its work is retried at once. */
export const failureOf = ({ threw }: Lost): Pick<Failure, 'reason' | 'delayMs'> =>
  threw ? THREW : { reason: 'Its worker stopped responding.', delayMs: 0 };

/** Work that could not start is scheduled again, uncharged and with `time` paused. */
export function stall(state: RunState, attempt: Attempt, of: string, reason: string, elapsedMs: number): void {
  credit(state, elapsedMs);
  attempt.notBefore = state.now + backoff(state, attempt.stalls);
  attempt.stalls += 1;
  emit(state, { type: 'attempt_failed', of, decision: 'wait', reason });
}

export const isDue = (state: RunState, attempt: Attempt): boolean =>
  attempt.since === undefined && (attempt.notBefore ?? 0) <= state.now;

export function launch(state: RunState, attempt: Attempt): void {
  attempt.since = state.now;
  delete attempt.notBefore;
}
