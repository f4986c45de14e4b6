// What the loop asks of the world, and what the world answers. All of it is recorded in history, so it is kept small.
import type {
  CancelledRun,
  Effect,
  FailedReason,
  LimitName,
  PendingRequest,
  RunRequest,
  RunResult,
  Usage,
} from '../contract';
import type { Addition, Content } from './entries';
import type { Ledger, Limits, OpenRequest, WriteRecord } from './state';

export type Command = Work | Delegation | Forward;

/** A command that an activity carries out. `call` is absent for the run's own work. */
export type Work = {
  summary: string;
  call?: number;
  /** It failed to start before, so it should be offered to every worker. */
  stalled?: boolean;
} & (
  | { kind: 'recall'; task: RecallTask }
  | { kind: 'model'; task: ModelTask }
  | { kind: 'verify'; task: VerifyTask }
  | { kind: 'tool'; task: ToolTask; mode: 'quick' | 'read' | 'idempotent' | 'once' }
);

export interface Delegation {
  kind: 'delegate';
  call: number;
  summary: string;
  id: string;
  request: ChildRequest;
}

/** Passes a decision down to the sub-agent that waits for it. */
export interface Forward {
  kind: 'forward';
  id: string;
  verdict: Verdict;
}

export type Outcome = RecallOutcome | ModelOutcome | VerifyOutcome | ToolOutcome | ChildOutcome;

/** What can become of any work. */
export type Mishap =
  /** No user code ran and nothing was spent. */
  | { kind: 'not_started'; reason: string }
  /** The worker died or froze, or a custom model or store `threw`, so anything may have happened. */
  | Lost
  | { kind: 'broken'; reason: FailedReason; message: string };

export interface Lost {
  kind: 'lost';
  threw?: boolean;
}

/** Where a task finds its run. */
export interface Place {
  agent: string;
  key: string;
  store?: string;
  head?: string;
  step: number;
  traceparent?: string;
}

export interface Timed {
  ms: number;
  /** Time spent waiting for the store. */
  stalledMs?: number;
}

/** What a run keeps from the agent as it was defined when the run began. */
export interface Settings {
  limits: Limits;
  store: string;
  approvalTimeoutMs?: number;
  waits?: true;
  plans?: true;
  /** `plan` is the critic that stands in for a missing `verify`. */
  check?: 'function' | 'critic' | 'plan';
  fallbacks?: number;
  escalates?: true;
  notifies?: true;
  /** Our search attributes are registered. */
  indexed?: true;
  eventsPerExecution?: number;
  /** The worker has no workflow cache, and Temporal then drops and repeats local activities. */
  uncached?: true;
}

// Follow-ups

export interface RecallTask {
  after: string;
}

export interface Earlier {
  store?: string;
  /** Absolute, like the references in `unsent`. */
  head?: string;
  unsent: Addition[];
}

export interface Handover extends Earlier {
  format: number;
  callCount: number;
  writes: Ledger['writes'];
  unknown: Ledger['unknown'];
}

export type RecallOutcome = Mishap | { kind: 'recalled'; handover: Handover };

// Model calls

/** The agent's model, its `escalateTo`, or an index into its `fallback`. */
export type ModelSlot = 'main' | 'strong' | number;

export interface ModelTask extends Place {
  /** Absent for an ordinary step. Closing and critic calls leave the transcript as it is. */
  purpose?: 'summary' | 'closing' | 'critic';
  open?: { request: RunRequest; earlier?: Earlier; parent?: Pick<Parent, 'share' | 'transcript'> };
  add: Addition[];
  /** Values to mask from now on, out of arguments that a person edited. */
  sensitive?: string[];
  ask?: string;
  /** What may still be spent. Absent until the run's settings are known. */
  left?: Limits;
  slot?: ModelSlot;
  unbilled?: ModelSlot[];
  overflowAt?: number;
  replyCap?: number;
  mustShrink?: true;
  noSummary?: true;
}

export type Spent = Pick<Usage, 'inputTokens' | 'outputTokens' | 'cachedTokens' | 'usd'>;

export type Reply =
  | { kind: 'calls'; calls: RecordedCall[] }
  | { kind: 'answer'; output: unknown }
  | { kind: 'unusable'; why: string }
  | { kind: 'refused'; message: string };

export type ModelResult =
  | {
      kind: 'replied';
      head: string;
      reply: Reply;
      text?: string;
      /** The parts of a `ContextSize` without their names, and the last call whose result is hidden. */
      context: [prefix: number, summary: number, messages: number, replies: number, results: number, hidden: number];
      /** The model was told that this limit leaves room for no further call. */
      last?: LimitName;
    }
  /** Without a head, the summary was of no use. */
  | { kind: 'summarised'; head?: string }
  | { kind: 'said'; text: string }
  | { kind: 'needs_summary' }
  | { kind: 'over_budget'; limit: LimitName }
  | { kind: 'overflow'; message: string; overflowAt?: number; replyCap?: number }
  | {
      kind: 'fault';
      fault: 'transient' | 'unavailable' | 'invalid' | 'aborted';
      message: string;
      retryAfterMs?: number;
    };

/** `spent` includes the attempts that the task named as unbilled. */
export type ModelReport = ModelResult &
  Timed & {
    model: string;
    spent: Spent;
    opened?: Settings;
    /** The trace that was begun for a run that came without one. */
    traceparent?: string;
  };
export type ModelOutcome = Mishap | ModelReport;

// Tool calls

/** A call of the model's, checked against the deployed tool. */
export interface PlannedCall {
  kind: 'read' | 'write' | 'agent' | 'report' | 'plan' | 'invalid';
  tool: string;
  /** The call in one line, masked. */
  brief: string;
  /** A preview of the JSON when `truncated`; the transcript has the whole. */
  input?: unknown;
  truncated?: true;
  /** Of the tool and its canonical arguments. */
  digest: string;
  /** Digests of the arguments that are ids by their form, and of those that the goal or a result named. */
  ids?: string;
  mentions?: string;
  /** For the model, when the call is `invalid`. */
  error?: string;
  /** Texts of the error or the plan, each beside its masked form. */
  masks?: [string, string][];
  /** The sensitive values of an edit. */
  sensitive?: string[];
  gated?: true;
  /** Came through `repeat_call`. */
  repeat?: true;
  repeatable?: true;
  idempotent?: true;
  reconciles?: true;
  retries?: number;
  pollMs?: number;
  /** Too slow for a local activity. */
  slow?: true;
  /** A built-in, not charged to `toolCalls`. */
  free?: true;
  /** The stem of a write's idempotency keys. */
  key?: string;
  businessKey?: true;
  agent?: string;
}

/** History leaves out a `brief` that only spells out the call. */
export type RecordedCall = Omit<PlannedCall, 'brief'> & { brief?: string };

export const spellOut = ({ tool, input }: RecordedCall): string => `${tool} ${JSON.stringify(input)}`;

export interface ToolTask extends Place {
  tool: string;
  call: number;
  /** Where to find the arguments in the last reply, when `input` is absent. */
  index?: number;
  input?: unknown;
  write?: true;
  approved?: true;
  idempotencyKey?: string;
  reconcile?: true;
  plannedAt: number;
  timeLeft?: number;
  quick?: true;
}

export interface ToolReport extends Timed {
  /** `declined` is a ToolError; `threw` is any other exception, or a timeout. */
  kind: 'returned' | 'declined' | 'threw';
  content: Content;
  size: number;
  preview: string;
  /** Digests of the result, and of the result less timestamps and echoes of the arguments where that differs. */
  digest: string;
  gist?: string;
  retryable?: true;
}

/** `deferred`: a quick read that should be issued again as a regular activity. */
export type ToolOutcome = Mishap | ToolReport | { kind: 'deferred'; slow?: true };

export type EditOutcome = { edit: PlannedCall } | { refusal: string };

export interface EditTask {
  agent: string;
  key: string;
  head?: string;
  tool: string;
  input: unknown;
}

// Checks

export interface VerifyTask extends Place {
  output: unknown;
  effects: Effect[];
  timeLeft?: number;
}

export type VerifyOutcome = Mishap | { kind: 'verified'; objection?: string } | { kind: 'verify_threw' };

// People

export interface NotifyTask extends Pick<OpenRequest, 'key' | 'head'> {
  agent: string;
  /** The run to decide on. */
  runId: string;
  request: PendingRequest;
}

export interface Verdict {
  requestId: string;
  decision: 'approved' | 'rejected' | 'expired';
  by?: string;
  reason?: string;
  edit?: PlannedCall;
  message?: string;
  budget?: Limits;
  resolve?: 'done' | 'failed';
}

// Sub-agents

export interface Parent {
  id: string;
  call: number;
  root: string;
  /** The agents above, from the root down. */
  lineage: string[];
  requestPrefix: string;
  share: Limits;
  /** An agent above tells people about requests. */
  notifies?: true;
  /** Where the sub-agent finds the `context` that it inherits. */
  transcript: Required<Pick<Place, 'key' | 'head' | 'store'>>;
}

export interface ChildRequest extends RunRequest {
  parent: Parent;
  writes: Record<string, WriteRecord>;
}

export interface ChildWaiting {
  call: number;
  requests: OpenRequest[];
}

/** What a parent needs beyond a sub-agent's result. */
export interface Settlement {
  writes: Record<string, WriteRecord>;
  unknown: Ledger['unknown'];
  failed?: 'failed' | 'rejected';
  /** It may have spent more than its usage says. */
  unbilled?: true;
  cycle?: string[];
}

export type ChildResult = (RunResult | CancelledRun) & {
  settlement: Settlement;
};

export type ChildOutcome = Exclude<Mishap, { kind: 'broken' }> | { kind: 'child_ended'; result: ChildResult };
