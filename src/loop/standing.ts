// The rule against silent failure: an answer is not `ok` while a failure stands.
import type { Effect } from '../contract';
import { callId } from './entries';
import { MAX } from './limits';
import { type Call, halt, type RunState, type StandingFailure, type Stop } from './state';

type Made = Pick<Call, 'kind' | 'tool' | 'digest' | 'number' | 'brief'>;

/** `byTool` failures are cleared by any later success of the tool; the others only by the same call, or a replacement. */
export function stand(state: RunState, call: Made, outcome: StandingFailure['outcome'], byTool: boolean): void {
  const digest = byTool ? undefined : call.digest;
  state.standing = state.standing.filter((failure) => failure.tool !== call.tool || failure.digest !== digest);
  const { tool, brief } = call;
  const read = call.kind === 'read' || undefined;
  state.standing.push({ tool, digest, call: call.number, knownAfter: state.callCount, outcome, brief, read });
  if (state.standing.length >= MAX.standingFailures) halt(state, standingStop(state));
}

export function clearBySuccess(state: RunState, call: Made): void {
  // Reads of one reply finish in any order, so only a later reply's read counts as the tool's next.
  const isNext = ({ tool, knownAfter }: StandingFailure) =>
    tool === call.tool && (call.kind === 'write' || call.number > knownAfter);
  state.standing = state.standing.filter((failure) =>
    failure.digest ? failure.digest !== call.digest : !isNext(failure),
  );
}

export function standingStop(state: RunState): Stop {
  const latest = state.standing
    .slice(-5)
    .map(({ brief, outcome }) => `${brief} ${outcome === 'rejected' ? 'was rejected' : 'failed'}`);
  const more = state.standing.length - latest.length;
  return {
    reason: state.standing.some(({ outcome }) => outcome === 'rejected') ? 'rejected' : 'tool_failed',
    cause: `${latest.join('; ')}${more > 0 ? `; and ${more} more` : ''}.`,
  };
}

/** A sub-agent's effects are named `a3.a1`, after the call that started it. */
const callNumber = (effect: Effect): number => Number.parseInt(effect.callId.slice(1), 10);

/** The successful writes that were made in knowledge of the failure. */
export const replacementsFor = (state: RunState, failure: StandingFailure): Effect[] =>
  failure.digest === undefined
    ? []
    : state.effects.filter((effect) => effect.outcome === 'done' && callNumber(effect) > failure.knownAfter);

export const allReplaceable = (state: RunState): boolean =>
  state.standing.every((failure) => replacementsFor(state, failure).length > 0);

/** Clears each failure for which the model names a write that can have replaced it. */
export function clearByReplacement(state: RunState, named: Record<string, unknown>): void {
  state.standing = state.standing.filter((failure) => {
    const id = callId(failure.call);
    const replacement = replacementsFor(state, failure).find((effect) => effect.callId === named[id]);
    const failed = state.effects.find((effect) => effect.callId === id);
    if (replacement && failed) failed.replacedBy = replacement.callId;
    return !replacement;
  });
}
