// The progress rule. A step makes progress when it observes something new or changes something.
import { emit } from './journal';
import { KEPT, pushBounded } from './limits';
import type { Call, Progress, RunState, Stop } from './state';

type Novelty = NonNullable<Progress['step']>;

/** Three repeats in a row stop a run, and so do five rewordings. */
const POINTS = { repeated: 5, reworded: 3 };
const WARN_AT = 9;
const STOP_AT = 15;

const BEST_FIRST: Novelty[] = ['new', 'neutral', 'reworded', 'repeated'];

export const freshProgress = (): Progress => ({ seen: [], changes: 0, score: 0 });

export interface Observation {
  /** Of the result, and of the result less timestamps and echoes of the arguments. */
  digest: string;
  gist: string;
  preview: string;
  /** A write succeeded. */
  changed?: boolean;
}

/** Weighs the result of a call that ran, or was refused as invalid. */
export function observe(state: RunState, call: Call, { digest, gist, preview, changed }: Observation): void {
  const { progress } = state;
  const about = changed ? call.digest : `${call.kind === 'invalid' ? '' : call.tool}:${call.ids ?? ''}`;
  const exact = sight(state, call, `${call.digest}=${digest}`);
  const alike = sight(state, call, `${about}~${gist}`);
  const named = call.mentions === undefined ? alike : sight(state, call, `${about}:${call.mentions}~${gist}`);

  let novelty: Novelty = 'reworded';
  if (alike === 'first') novelty = 'new';
  else if (call.pollMs || alike === 'changed' || named === 'first' || named === 'changed') novelty = 'neutral';
  else if (alike === 'hidden' || named === 'hidden') novelty = weighRefresher(state, call);
  else if (exact === 'again') novelty = 'repeated';

  if (novelty === 'new' && changed) {
    progress.changes += 1;
    for (const entry of progress.seen) if (entry.call === call.number) entry.changes = progress.changes;
  }
  if (novelty !== 'new') progress.quote = `${call.brief} gave "${preview}"`;
  weigh(state, novelty);
}

/** Weighs a call that the ledger answered. */
export function observeRepeat(state: RunState, call: Call, sameAs?: number): void {
  const hidden = call.kind === 'read' && sameAs !== undefined && sameAs <= state.model.hiddenThrough;
  state.progress.quote = state.findings.findLast((finding) => finding.startsWith(call.brief)) ?? call.brief;
  weigh(state, hidden ? weighRefresher(state, call) : 'repeated');
}

/** Asking again for a result that we have hidden is no stall the first time. A long cycle does it round after round. */
function weighRefresher(state: RunState, call: Call): Novelty {
  const since = sight(state, call, `${call.digest}^`);
  return since === 'first' || since === 'changed' ? 'neutral' : 'reworded';
}

/** What has happened since `key` was last seen: something was changed, that result was hidden, or nothing. */
function sight({ progress, model }: RunState, call: Call, key: string): 'first' | 'changed' | 'hidden' | 'again' {
  const index = progress.seen.findIndex((entry) => entry.key === key);
  const [earlier] = index < 0 ? [] : progress.seen.splice(index, 1);
  pushBounded(progress.seen, { key, call: call.number, changes: progress.changes }, KEPT.observations);
  if (!earlier) return 'first';
  if (earlier.changes < progress.changes) return 'changed';
  return earlier.call <= model.hiddenThrough ? 'hidden' : 'again';
}

/** A step is as good as its best call. */
export function weigh({ progress }: RunState, novelty: Novelty): void {
  if (!progress.step || BEST_FIRST.indexOf(novelty) < BEST_FIRST.indexOf(progress.step)) progress.step = novelty;
}

/** Climbs the ladder at the end of a step: warn, then escalate, then stop. */
export function judgeStep(state: RunState): Stop | undefined {
  const { progress } = state;
  const { step = 'neutral' } = progress;
  delete progress.step;
  if (step === 'neutral') return undefined;
  if (step === 'new') {
    progress.score = 0;
    delete progress.warned;
    return undefined;
  }
  progress.score += POINTS[step];
  const cause = `The last steps found nothing new: ${progress.quote}.`;
  if (progress.score >= STOP_AT) {
    if (!escalate(state, cause)) {
      emit(state, { type: 'progress_stalled', decision: 'stop', reason: cause });
      return { reason: 'no_progress', cause };
    }
    progress.score = POINTS.repeated;
  } else if (progress.score >= WARN_AT && !progress.warned) {
    progress.warned = true;
    emit(state, { type: 'progress_stalled', decision: 'warn', reason: cause });
    const text =
      'Your last calls found nothing new. If you have what you need, answer now. ' +
      'Otherwise try a different approach, or call report_incomplete.';
    state.unsent.push({ kind: 'notice', text });
  }
  return undefined;
}

/** Hands the run to the agent's stronger model, if it has one that is not in use yet. */
export function escalate(state: RunState, reason: string): boolean {
  if (!state.settings?.escalates || state.model.escalated) return false;
  state.model.escalated = true;
  delete state.model.fallback;
  emit(state, { type: 'model_escalated', reason });
  return true;
}
