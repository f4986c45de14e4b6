// The run as others see it.
import { type CancelledRun, FORMAT, type RunMemo, type RunRecord, type RunResult, type RunStatus } from '../contract';
import { visibleEffects } from './journal';
import { KEPT } from './limits';
import { standingStop } from './standing';
import type { RunState } from './state';
import type { Settlement } from './tasks';

function recordOf(state: RunState): RunRecord {
  const { effects, trace, asks } = state.totals;
  const visible = visibleEffects(state);
  return {
    format: FORMAT,
    usage: state.usage,
    effects: visible,
    trace: state.trace,
    totals: { effects: Math.max(effects, visible.length), trace, asks },
    plan: state.plan,
  };
}

const stateOf = ({ phase, requests }: RunState): RunStatus['state'] =>
  phase.kind === 'ended' ? 'ended' : requests.length > 0 ? 'waiting' : 'running';

export const statusOf = (state: RunState): RunStatus => ({
  state: stateOf(state),
  agent: state.agent,
  parent: state.parent?.id,
  pending: state.requests.map(({ request }) => request),
  decided: state.decided,
  limits: state.limits,
  ending: 'ending' in state.phase ? state.phase.ending : undefined,
  ...recordOf(state),
});

/** The run that events come from, as logs and traces need it. */
export interface Source extends Pick<RunState, 'id' | 'key' | 'agent' | 'traceparent'> {
  parentKey?: string;
}

export const sourceOf = ({ id, key, agent, traceparent, parent }: RunState): Source => ({
  id,
  key,
  agent,
  traceparent,
  parentKey: parent?.transcript.key,
});

const MEMO_REQUEST_CHARS = 1000;

export function memoOf(state: RunState): RunMemo {
  const { phase, agent, parent, usage, totals } = state;
  const ending = phase.kind === 'ended' ? phase.ending : undefined;
  const pending = state.requests.map(({ request }) =>
    JSON.stringify(request).length > MEMO_REQUEST_CHARS
      ? { ...request, input: undefined, missing: undefined }
      : request,
  );
  return {
    format: FORMAT,
    agent,
    parent: parent?.id,
    state: stateOf(state),
    pending: pending.length > 0 ? pending : undefined,
    status: ending?.status,
    reason: ending && 'reason' in ending ? ending.reason : undefined,
    usage,
    asks: totals.asks,
  };
}

/** The result, once the run has ended. A sub-agent's also holds what its parent must settle. */
export function resultOf(state: RunState): RunResult | CancelledRun | undefined {
  if (state.phase.kind !== 'ended') return undefined;
  return { ...state.phase.ending, ...recordOf(state), ...(state.parent && { settlement: settlementOf(state) }) };
}

function settlementOf(state: RunState): Settlement {
  const { phase, ledger, standing, model } = state;
  const own = Object.entries(ledger.writes).filter(([, [, call]]) => call > 0);
  const failedWrite = standing.some(({ read }) => !read);
  return {
    writes: Object.fromEntries(own.slice(-KEPT.sharedWrites)),
    unknown: ledger.unknown,
    failed: failedWrite ? (standingStop(state).reason === 'rejected' ? 'rejected' : 'failed') : undefined,
    unbilled: model.unbilled.length > 0 || state.withheld !== undefined || undefined,
    cycle: phase.kind === 'ended' ? phase.cycle : undefined,
  };
}
