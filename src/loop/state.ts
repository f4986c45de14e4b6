import type {
  Decision,
  Effect,
  Ending,
  Failed,
  Incomplete,
  IncompleteReason,
  LimitName,
  PendingRequest,
  Plan,
  RunEvent,
  RunRequest,
  Usage,
} from '../contract';
import type { Addition } from './entries';
import type { Earlier, Forward, ModelSlot, Parent, PlannedCall, Settings, Spent } from './tasks';

/** `time` is in milliseconds. A missing limit is unlimited. */
export type Limits = Partial<Record<LimitName, number>>;

/**
 * All that a run knows. It is plain JSON of bounded size, so a run can continue as new whenever nothing is in flight.
 * The loop's functions change it in place.
 */
export interface RunState {
  format: number;
  /** The workflow id. */
  id: string;
  /** The first execution's id, which keys the run's objects in the store. */
  key: string;
  agent: string;
  traceparent?: string;
  parent?: Parent;
  /** Held until the first reply has put them into the transcript. */
  opening?: { request: RunRequest; earlier?: Earlier };
  /** Fixed by the first model activity. */
  settings?: Settings;

  phase: Phase;
  /** The model call or check under way. Tool calls have their own. */
  attempt: Attempt;
  cancelled?: true;

  now: number;
  clock: { running: boolean; creditedUntil: number };
  limits: Limits;
  usage: Usage;
  /** Shares that sub-agents may have spent without being able to report it. */
  withheld?: Limits;
  toldOfLimit?: true;

  head?: string;
  /** For the next model call. */
  unsent: Addition[];
  unsentSensitive?: string[];
  /** People's words, held back until every open call has its result. */
  inbox: Addition[];
  model: ModelState;

  callCount: number;
  ledger: Ledger;
  progress: Progress;
  standing: StandingFailure[];
  failedChecks: number;
  /** The model's latest answer, until it goes back to work: the best guess if the run stops here. */
  draft?: string;
  refusedDelegation?: true;
  plan?: Plan;
  planMasks?: PlannedCall['masks'];

  requests: OpenRequest[];
  requestCount: number;
  decided: Decision[];
  messageIds: string[];
  forwards: Forward[];

  effects: Effect[];
  trace: string[];
  /** The latest results, for an ending built without the model. */
  findings: string[];
  totals: { effects: number; trace: number; asks: number; events: number };
  /** Taken by the driver after every turn of the loop. */
  events: RunEvent[];
}

export type Phase =
  | { kind: 'recall'; after: string }
  | { kind: 'think'; summarise?: true }
  | ActPhase
  | { kind: 'check'; answer: Answer }
  /** `answer` is still accepted if the model names a replacement for every standing failure. */
  | { kind: 'close'; stop: Stop; answer?: Answer }
  | { kind: 'parked'; ending: Incomplete }
  | { kind: 'ended'; ending: Ending | { status: 'cancelled' }; cycle?: string[] };

export interface ActPhase {
  kind: 'act';
  calls: Call[];
  /** What the model said beside the calls. */
  reason?: string;
  /** When the model was asked. A worker that started later may have other tools, or replace one that a read killed. */
  plannedAt: number;
  /** The limit that the model was told is spent. */
  last?: LimitName;
  /** People's edits and rejections, which follow the results into the transcript. */
  decisions?: Addition[];
  /** Skips the calls that have not begun. */
  halt?: Stop;
  broken?: Omit<Failed, 'status'>;
}

export interface Answer {
  output: unknown;
}

/** Why a run stops short of `ok`. */
export interface Stop {
  reason: IncompleteReason;
  limit?: Incomplete['limit'];
  /** One sentence on what happened. */
  cause: string;
  /** The model's own account, where there is one. */
  account?: Partial<Pick<Incomplete, 'bestGuess' | 'missing' | 'nextStep'>>;
  /** The agents that were passing work round in a circle. */
  cycle?: string[];
}

export interface Attempt {
  /** Set while in flight. */
  since?: number;
  notBefore?: number;
  failures: number;
  /** How often in a row it could not start. */
  stalls: number;
}

export interface Call extends PlannedCall {
  number: number;
  /** Its place in the reply. */
  index: number;
  stage: 'queued' | 'asking' | 'admitted' | 'reconciling' | 'answered';
  attempt: Attempt;
  approval?: { by: string; at: string; edited?: true };
  idempotencyKey?: string;
  /** An attempt at this write may have landed. */
  inDoubt?: true;
  /** What is reserved for a running sub-agent. */
  share?: Limits;
  result?: Addition;
  verdict?: string;
}

export interface ModelState {
  escalated?: true;
  /** How many models down the chain of fallbacks the run is, and since when. */
  fallback?: { depth: number; since: number };
  /** Attempts that vanished with their worker and are not charged yet. */
  unbilled: ModelSlot[];
  lastSpent?: Spent;
  /** The size of context, and of reply, that the provider last refused. */
  overflowAt?: number;
  replyCap?: number;
  /** The next request must be smaller than that. */
  mustShrink?: true;
  noSummaryBefore?: number;
  /** Results up to this call are no longer shown in full. */
  hiddenThrough: number;
  slowTools: string[];
  /** The tools that the last step read with. */
  reads?: string;
}

/** `wasDone` marks a write that was done before a repeat of it was rejected. */
export type WriteRecord = [outcome: Effect['outcome'], call: number, runs: number, wasDone?: true];

export interface Ledger {
  /** By digest. Never evicted. */
  writes: Record<string, WriteRecord>;
  writeCount: number;
  reads: ReadRecord[];
  polls: { digest: string; at: number }[];
  unknown: { digest: string; effect: Effect }[];
  /** The number of calls made when the model last heard from a person. */
  heardAt: number;
}

export interface ReadRecord {
  digest: string;
  call: number;
  at: number;
  asks: number;
  failed?: true;
}

export interface Progress {
  seen: { key: string; call: number; changes: number }[];
  /** Counts new writes: seeing the same thing after a change is no stall. */
  changes: number;
  /** What the step under way has amounted to. */
  step?: 'new' | 'neutral' | 'reworded' | 'repeated';
  score: number;
  warned?: true;
  quote?: string;
}

/** A failure that keeps an answer from being `ok`. Without a digest, any success of the tool clears it. */
export interface StandingFailure {
  tool: string;
  digest?: string;
  call: number;
  /** Only calls after this one were made in knowledge of the failure. */
  knownAfter: number;
  outcome: 'failed' | 'rejected';
  brief: string;
  read?: true;
}

export interface OpenRequest {
  request: PendingRequest;
  /** The key and transcript of the run that asks. */
  key: string;
  head?: string;
  /** The tool call that waits, or the sub-agent call that it came from. */
  call?: number;
  fromChild?: true;
  /** The request can only be approved with `resolve`. */
  needsResolve?: true;
}

export const freshAttempt = (): Attempt => ({ failures: 0, stalls: 0 });

export function enter(state: RunState, phase: Phase): void {
  state.phase = phase;
  state.attempt = freshAttempt();
}

export const openCalls = ({ phase }: RunState): Call[] =>
  phase.kind === 'act' ? phase.calls.filter((call) => call.stage !== 'answered') : [];

export const findCall = (state: RunState, number?: number): Call | undefined =>
  openCalls(state).find((call) => call.number === number);

/** People's words leave the inbox for a model call, and stay unread until one has replied. */
export function unreadChars({ inbox, unsent, ledger, callCount }: RunState): number {
  const unread = ledger.heardAt === callCount ? [...inbox, ...unsent] : inbox;
  return unread.reduce((sum, addition) => sum + (addition.kind === 'person' ? addition.text.length : 0), 0);
}

/** Stops the reply's remaining calls. An unknown write outranks any other reason. */
export function halt({ phase }: RunState, stop: Stop): void {
  if (phase.kind === 'act' && (!phase.halt || stop.reason === 'effect_unknown')) phase.halt = stop;
}
