import type { Effect, EventBody } from '../contract';
import { clip } from '../text';
import { KEPT, pushBounded } from './limits';
import type { RunState } from './state';
import type { Place } from './tasks';

export function emit(state: RunState, body: EventBody): void {
  state.events.push({ seq: ++state.totals.events, step: state.usage.steps, at: state.now, ...body });
}

export function trace(state: RunState, line: string): void {
  state.totals.trace += 1;
  pushBounded(state.trace, clip(`${state.usage.steps}. ${line}`, 300), KEPT.trace);
}

export function recordEffect(state: RunState, effect: Effect): void {
  state.totals.effects += 1;
  pushBounded(state.effects, effect, KEPT.effects);
}

export const sameEffect = (a: Effect, b: Effect): boolean => a.callId === b.callId && a.run === b.run;

/** The latest effects, preceded by any unknown ones that have scrolled out or came from an earlier run. */
export function visibleEffects(state: RunState): Effect[] {
  const older = state.ledger.unknown
    .map(({ effect }) => effect)
    .filter((unknown) => !state.effects.some((effect) => sameEffect(effect, unknown)));
  return [...older, ...state.effects];
}

export const describeEffect = ({ tool, input }: Effect): string =>
  `${tool} ${clip(typeof input === 'string' ? input : JSON.stringify(input), 200)}`;

export const place = ({ agent, key, settings, head, usage, traceparent }: RunState): Place => ({
  agent,
  key,
  store: settings?.store,
  head,
  step: usage.steps,
  traceparent,
});
