// Sub-agents: what a parent hands down, and what it takes back.
import type { Effect } from '../contract';
import { clip, oneLine } from '../text';
import { charge, deduct, shareOut, withhold } from './budget';
import { answerCall, settleWrite } from './call-results';
import { callId } from './entries';
import { emit, recordEffect } from './journal';
import { forgetReads, recordUnknown, remember, rememberCall } from './ledger';
import { KEPT, MAX } from './limits';
import { observe, weigh } from './progress';
import { findRequest, listRequest, withdraw } from './requests';
import { launch } from './retries';
import { clearBySuccess, stand } from './standing';
import { type Call, findCall, halt, type RunState, type WriteRecord } from './state';
import type { ChildOutcome, ChildResult, ChildWaiting, Delegation } from './tasks';

export const childId = (state: RunState, call: number): string => `${state.id}.${callId(call)}`;

const lineageOf = (state: RunState): string[] => [...(state.parent?.lineage ?? []), state.agent];

/** Refuses a delegation that goes too deep or round in a circle. Insisting on a circle stops the agents in it. */
export function admitDelegation(state: RunState, call: Call): boolean {
  const lineage = lineageOf(state);
  const start = lineage.findIndex((agent, index) => agent === state.agent && lineage[index + 1] === call.agent);
  if (start < 0 && lineage.length <= MAX.agentDepth) return true;
  const path = [...lineage, call.agent].join(' → ');
  const cause =
    start < 0
      ? `Sub-agents may nest ${MAX.agentDepth} deep (${path}).`
      : `The work is going round in a circle (${path}).`;
  if (state.refusedDelegation) halt(state, { reason: 'no_progress', cause, cycle: lineage.slice(Math.max(0, start)) });
  state.refusedDelegation = true;
  answerCall(state, call, 'invalid', { note: `Not run. ${cause} Do it yourself, or call report_incomplete.` });
  return false;
}

/** Starts a wave: as many of the calls as can each be given a step, on equal shares that are reserved until they end. */
export function delegate(state: RunState, calls: Call[]): Delegation[] {
  const steps = shareOut(state, 1).steps ?? Infinity;
  if (steps < 1) {
    for (const call of calls)
      answerCall(state, call, 'skipped', { note: 'Not run: too few steps are left for a sub-agent.' });
    return [];
  }
  const wave = calls.slice(0, Math.min(calls.length, steps));
  const share = shareOut(state, wave.length);
  const shared = Object.entries(state.ledger.writes).slice(-KEPT.sharedWrites);
  // Call numbers mean nothing in another transcript.
  const writes = Object.fromEntries(
    shared.map(([digest, [outcome, , ...rest]]): [string, WriteRecord] => [digest, [outcome, 0, ...rest]]),
  );
  return wave.map((call) => {
    const { number, agent = '', input } = call;
    const id = childId(state, number);
    call.share = share;
    launch(state, call.attempt);
    emit(state, { type: 'child_started', callId: callId(number), agent, run: id });
    const parent = {
      id: state.id,
      call: number,
      root: state.parent?.root ?? state.id,
      lineage: lineageOf(state),
      requestPrefix: `${state.parent?.requestPrefix ?? ''}${callId(number)}-`,
      share,
      notifies: state.parent?.notifies ?? state.settings?.notifies,
      transcript: { key: state.key, head: state.head ?? '', store: state.settings?.store ?? '' },
    };
    const request = { agent, input, traceparent: state.traceparent, parent, writes };
    return { kind: 'delegate', call: number, id, summary: `Step ${state.usage.steps}: ${call.brief}`, request };
  });
}

/** Mirrors what a sub-agent waits for, so that people see and decide it on the root run. */
export function onChildWaiting(state: RunState, { call, requests }: ChildWaiting): void {
  if (!findCall(state, call)?.share) return;
  const current = new Set(requests.map(({ request }) => request.requestId));
  withdraw(state, (open) => open.fromChild === true && open.call === call && !current.has(open.request.requestId));
  for (const open of requests) {
    const { requestId } = open.request;
    const known = findRequest(state, requestId) || state.decided.some((decision) => decision.requestId === requestId);
    if (!known) listRequest(state, { ...open, call, fromChild: true });
  }
}

export function onChildOutcome(state: RunState, call: Call, outcome: ChildOutcome, elapsedMs: number): void {
  forgetReads(state);
  if (outcome.kind === 'child_ended') return settle(state, call, outcome.result, elapsedMs);
  if (outcome.kind === 'not_started') return answerCall(state, call, 'failed', { note: `Not run: ${outcome.reason}` });
  // Terminated: nobody knows what it spent or did.
  withhold(state, call.share ?? {});
  settleWrite(state, call, 'unknown', { note: 'Error: the sub-agent was terminated. What it did is unknown.' });
}

function settle(state: RunState, call: Call, result: ChildResult, elapsedMs: number): void {
  const { usage, settlement } = result;
  charge(state.usage, usage);
  for (const name of ['steps', 'toolCalls', 'retries'] as const) state.usage[name] += usage[name];
  if (settlement.unbilled) withhold(state, deduct(call.share ?? {}, usage));
  rollUpEffects(state, call, result);

  const ok = result.status === 'ok';
  const wrote = result.effects.some((effect) => effect.outcome === 'done');
  if (ok) clearBySuccess(state, call);
  else if (settlement.failed) stand(state, call, settlement.failed, false);
  if (ok && wrote) rememberCall(state, call, 'done');
  if (result.status === 'incomplete' && result.reason === 'approval_expired') {
    halt(state, { reason: result.reason, cause: result.missing[0] ?? '' });
  }
  if (settlement.cycle?.includes(state.agent)) {
    const cause = `${settlement.cycle.join(' and ')} kept passing the work to each other.`;
    halt(state, { reason: 'no_progress', cause, cycle: settlement.cycle });
  }

  const preview = 'reason' in result ? `${result.status}: ${result.reason}` : result.status;
  const text = describeChild(state, call, result);
  if (wrote) weigh(state, 'new');
  else observe(state, call, { digest: fingerprint(text), gist: ok ? fingerprint(text) : preview, preview });
  const said = { content: { text }, write: wrote ? (ok ? 'done' : 'failed') : undefined } as const;
  answerCall(state, call, ok ? 'done' : 'failed', said, { ms: elapsedMs, size: text.length, preview });
}

function rollUpEffects(state: RunState, call: Call, { effects, totals, settlement }: ChildResult): void {
  const adopt = (effect: Effect): Effect => ({
    ...effect,
    callId: `${callId(call.number)}.${effect.callId}`,
    run: effect.run ?? childId(state, call.number),
  });
  for (const effect of effects) recordEffect(state, adopt(effect));
  state.totals.effects += totals.effects - effects.length;
  for (const [digest, [outcome, , ...rest]] of Object.entries(settlement.writes)) {
    remember(state, digest, [outcome, call.number, ...rest]);
  }
  for (const { digest, effect } of settlement.unknown) recordUnknown(state, digest, adopt(effect));
}

/** Sub-agents' results pass through history, all of one reply's in one payload. */
const RESULT_CHARS = { each: 64_000, all: 256_000 };

function describeChild(state: RunState, call: Call, result: ChildResult): string {
  const {
    format: _format,
    usage: _usage,
    trace: _trace,
    totals: _totals,
    plan: _plan,
    settlement: _settlement,
    effects,
    ...ending
  } = result;
  const writes = effects
    .slice(-20)
    .map(({ tool, input, outcome }) => `${tool} ${oneLine(JSON.stringify(input), 200)}: ${outcome}`);
  const text = JSON.stringify(writes.length > 0 ? { writes, ...ending } : ending);
  const siblings = state.phase.kind === 'act' ? state.phase.calls.filter(({ kind }) => kind === 'agent').length : 1;
  const room = Math.min(RESULT_CHARS.each, Math.floor(RESULT_CHARS.all / siblings));
  return text.length > room ? `${clip(text, room)} [Cut. Run ${childId(state, call.number)} has the whole.]` : text;
}

/** Only tells results apart for the progress rule; workflow code has no `crypto`. */
function fingerprint(text: string): string {
  let hash = 0;
  for (let index = 0; index < text.length; index++) hash = (Math.imul(hash, 31) + text.charCodeAt(index)) | 0;
  return hash.toString(36);
}
