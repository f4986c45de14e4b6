import type { RunState } from './state';

/** Books the time since the last tick as working or waiting. */
export function tick(state: RunState, now: number): void {
  if (now <= state.now) return;
  state.usage[state.clock.running ? 'workingMs' : 'waitingMs'] += now - state.now;
  state.now = now;
}

/** Rebooks the last `ms` as waiting: they went to the store, not to the run. Overlapping stalls count once. */
export function credit(state: RunState, ms: number): void {
  const amount = Math.min(ms, state.now - state.clock.creditedUntil, state.usage.workingMs);
  state.usage.workingMs -= amount;
  state.usage.waitingMs += amount;
  state.clock.creditedUntil = state.now;
}

export const isoTime = (epochMs: number): string => new Date(epochMs).toISOString();
