// The loop. A driver calls `next` for commands, carries them out, reports each through `settle`, and calls `next` again
// after any outcome, decision or message, or at `wakeAt`. Nothing here does I/O or reads a clock.
import { FORMAT, type RunRequest } from '../contract';
import { isRecord } from '../text';
import { onVerified, verifyCommand } from './answers';
import { budgetStop, combineLimits, left, noUsage, readBudget } from './budget';
import { onToolOutcome, settleWrite, skip } from './call-results';
import { advanceCalls } from './calls';
import { onChildOutcome } from './children';
import { credit, tick } from './clock';
import { conclude, end, fail } from './endings';
import { takeOver } from './follow-up';
import { problemWithRequest } from './inbound';
import { emit } from './journal';
import { modelCommand, onModelLost, onModelReport } from './model-calls';
import { expireRequests } from './people';
import { freshProgress } from './progress';
import { expiryOf } from './requests';
import { isDue, launch, stall } from './retries';
import { type Attempt, type Call, findCall, freshAttempt, halt, openCalls, type RunState } from './state';
import type {
  ChildOutcome,
  ChildRequest,
  Command,
  Delegation,
  Mishap,
  ModelReport,
  Outcome,
  ToolReport,
  Work,
} from './tasks';

export function start(sent: unknown, run: { id: string; key: string; now: number; isChild: boolean }): RunState {
  const { parent, writes = {}, ...rest } = (run.isChild && isRecord(sent) ? sent : {}) as Partial<ChildRequest>;
  const request = (parent ? rest : sent) as RunRequest;
  const problem = problemWithRequest(request);
  const state: RunState = {
    format: FORMAT,
    id: run.id,
    key: run.key,
    agent: typeof request?.agent === 'string' ? request.agent.slice(0, 200) : '',
    parent,
    phase: { kind: 'think' },
    attempt: freshAttempt(),
    now: run.now,
    clock: { running: true, creditedUntil: run.now },
    limits: {},
    usage: noUsage(),
    unsent: [],
    inbox: [],
    model: { unbilled: [], hiddenThrough: 0, slowTools: [] },
    callCount: 0,
    ledger: { writes, writeCount: Object.keys(writes).length, reads: [], polls: [], unknown: [], heardAt: -1 },
    progress: freshProgress(),
    standing: [],
    failedChecks: 0,
    requests: [],
    requestCount: 0,
    decided: [],
    messageIds: [],
    forwards: [],
    effects: [],
    trace: [],
    findings: [],
    totals: { effects: 0, trace: 0, asks: 0, events: 0 },
    events: [],
  };
  emit(state, { type: 'run_started', agent: state.agent });
  const budget = problem ?? readBudget(request.budget ?? {});
  if (typeof budget === 'string') {
    fail(state, 'invalid_input', budget);
    return state;
  }
  state.opening = { request };
  state.traceparent = request.traceparent ?? undefined;
  // These hold until the first model activity reports the agent's own, which may allow more time than the default.
  state.limits = combineLimits({ time: Infinity }, budget, parent?.share);
  if (request.after) state.phase = { kind: 'recall', after: request.after };
  return state;
}

/** The commands to carry out now. Each is returned once. */
export function next(state: RunState, now: number): Command[] {
  tick(state, now);
  expireRequests(state);
  const commands: Command[] = state.forwards.splice(0);
  for (let before; before !== progressMark(state);) {
    before = progressMark(state);
    commands.push(...advance(state));
  }
  state.clock.running = isWorking(state);
  return commands;
}

/** Changes whenever `advance` got somewhere without starting anything. */
const progressMark = (state: RunState): string => `${state.phase.kind} ${state.totals.events}`;

function advance(state: RunState): Command[] {
  const { phase, attempt } = state;
  if (phase.kind === 'act') return advanceCalls(state, phase);
  if (phase.kind === 'ended' || attempt.since !== undefined) return [];
  if (state.cancelled) end(state, { status: 'cancelled' });
  else if (phase.kind === 'parked') return [];
  else if (left(state, 'time') <= 0) conclude(state, phase.kind === 'close' ? phase.stop : budgetStop(state, 'time'));
  else if (phase.kind === 'think' && left(state, 'steps') < 1) conclude(state, budgetStop(state, 'steps'));
  else if (isDue(state, attempt)) {
    launch(state, attempt);
    return [{ ...ownWork(state), stalled: attempt.stalls > 0 }];
  }
  return [];
}

function ownWork(state: RunState): Work {
  const { phase } = state;
  if (phase.kind === 'recall')
    return { kind: 'recall', summary: 'Recall the earlier run', task: { after: phase.after } };
  if (phase.kind === 'check' && state.settings?.check === 'function') return verifyCommand(state, phase.answer);
  return modelCommand(state);
}

/** Reports what became of a command. */
export function settle(state: RunState, command: Work | Delegation, outcome: Outcome, now: number): void {
  tick(state, now);
  const call = findCall(state, command.call);
  const attempt = call?.attempt ?? state.attempt;
  const elapsedMs = state.now - (attempt.since ?? state.now);
  delete attempt.since;
  if ('stalledMs' in outcome && outcome.stalledMs) credit(state, outcome.stalledMs);

  if (call && command.kind === 'delegate') return onChildOutcome(state, call, outcome as ChildOutcome, elapsedMs);
  if (outcome.kind === 'not_started')
    return stall(state, attempt, call?.tool ?? command.kind, outcome.reason, elapsedMs);
  attempt.stalls = 0;
  if (outcome.kind === 'broken') return onBroken(state, call, outcome);
  if (call) return onToolOutcome(state, call, outcome as ToolReport);

  const { phase } = state;
  if (outcome.kind === 'recalled') takeOver(state, outcome.handover);
  else if (command.kind === 'recall') stall(state, attempt, 'recall', 'Its worker stopped responding.', elapsedMs);
  else if (command.kind === 'verify' && phase.kind === 'check')
    onVerified(state, phase.answer, outcome as { kind: 'lost' });
  else if (outcome.kind === 'lost') onModelLost(state, outcome);
  else onModelReport(state, outcome as ModelReport, state.now - elapsedMs);
}

/** The run cannot go on, but calls in flight beside this one still settle first. */
function onBroken(
  state: RunState,
  call: Call | undefined,
  { reason, message }: Extract<Mishap, { kind: 'broken' }>,
): void {
  if (!call || state.phase.kind !== 'act') return fail(state, reason, message);
  state.phase.broken = { reason, message };
  halt(state, { reason: 'tool_failed', cause: message });
  if (call.inDoubt) settleWrite(state, call, 'unknown', { note: 'Error: the outcome is unknown.' });
  else skip(state, call);
}

/** Starts nothing new. The run ends once what is in flight has settled; the driver interrupts what it may. */
export function cancel(state: RunState): void {
  state.cancelled = true;
}

const attemptsOf = (state: RunState): Attempt[] => [state.attempt, ...openCalls(state).map((call) => call.attempt)];

/** The clock stops while nothing can move but for a person or the store. */
function isWorking(state: RunState): boolean {
  const waitsForPeople = (call: Call) => state.requests.some((open) => open.call === call.number);
  const attempts = [state.attempt, ...openCalls(state).flatMap((call) => (waitsForPeople(call) ? [] : call.attempt))];
  return attempts.some(
    ({ since, notBefore, stalls }) => since !== undefined || (notBefore !== undefined && stalls === 0),
  );
}

/** When `next` must be called even if nothing happens. Work in flight keeps its own time, so it needs no timer. */
export function wakeAt(state: RunState): number | undefined {
  const delays = attemptsOf(state).flatMap(({ notBefore }) =>
    notBefore !== undefined && notBefore > state.now ? notBefore : [],
  );
  const remaining = left(state, 'time');
  const outOfTime = delays.length > 0 && state.clock.running && remaining > 0 ? state.now + remaining : Infinity;
  const earliest = Math.min(outOfTime, ...delays, ...state.requests.map((open) => expiryOf(state, open)));
  return earliest === Infinity ? undefined : earliest;
}
