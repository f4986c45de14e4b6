// The wire contract: plain JSON that any Temporal SDK, the CLI and the UI can send and read.

export const WORKFLOW_TYPE = 'agentRun';
export const DEFAULT_TASK_QUEUE = 'loopwright';
/** Stamped on results, memos, carried state and stored objects. */
export const FORMAT = 1;

/** Milliseconds, or text such as `'30s'`, `'5m'` or `'7d'`. */
export type Duration = number | string;
type Amount = number | 'unlimited';

export interface Budget {
  /** Model calls that took the run a step further. */
  steps?: Amount;
  /** Input and output tokens together. */
  tokens?: Amount;
  inputTokens?: Amount;
  outputTokens?: Amount;
  usd?: Amount;
  /** Working time. Waiting for people or for the store does not count. */
  time?: Duration;
  toolCalls?: Amount;
  /** Shared by model calls, tool calls and answers that are sent back. */
  retries?: Amount;
}
export type LimitName = keyof Budget;

export interface RunRequest {
  agent: string;
  input: unknown;
  budget?: Budget;
  context?: unknown;
  /** The id of an ended run to follow up on. */
  after?: string;
  onIncomplete?: 'return' | 'wait';
  /** The caller's W3C trace context. */
  traceparent?: string;
}

export interface Approval {
  requestId: string;
  by: string;
  /** Edited arguments, for a tool call. */
  input?: unknown;
  /** For an incomplete run: what to tell the model. */
  message?: string;
  /** For an incomplete run: added to its budget. */
  budget?: Budget;
  /** For an incomplete run: what became of the unknown write. */
  resolve?: 'done' | 'failed';
}

export interface Rejection {
  requestId: string;
  by: string;
  reason?: string;
}

export interface UserMessage {
  text: string;
  by?: string;
  /** The model sees a message once for each id. */
  id?: string;
}

/** How a request was settled. */
export interface Decision {
  requestId: string;
  decision: 'approved' | 'rejected' | 'expired' | 'withdrawn';
  by?: string;
  at: string;
}

/** The reply to an `approve` or `reject` update. When `applied` is false, an earlier decision stands. */
export interface Receipt extends Decision {
  applied: boolean;
}

export interface PendingRequest {
  requestId: string;
  kind: 'tool' | 'incomplete';
  /** The agent that asks: the run's own, or one of its sub-agents. */
  agent: string;
  tool?: string;
  input?: unknown;
  /** For a tool call, what the model said beside it. For an incomplete run, its `IncompleteReason`. */
  reason?: string;
  limit?: LimitName;
  missing?: string[];
  nextStep?: string;
  /** One line, with sensitive values masked. */
  summary: string;
  since: string;
  /** Absent when the request never expires. */
  expiresAt?: string;
}

export interface Usage {
  steps: number;
  inputTokens: number;
  outputTokens: number;
  /** The part of `inputTokens` that the provider read from its cache. */
  cachedTokens: number;
  /** Counts only models with a known price. */
  usd: number;
  toolCalls: number;
  retries: number;
  workingMs: number;
  waitingMs: number;
}

export interface Effect {
  tool: string;
  /** The arguments; a preview of their JSON when `truncated`. */
  input: unknown;
  truncated?: true;
  outcome: 'done' | 'failed' | 'unknown' | 'rejected';
  /** Names the call, and the artifact that holds its result. */
  callId: string;
  idempotencyKey?: string;
  approvedBy?: string;
  rejectedBy?: string;
  decidedAt?: string;
  /** The person who said what became of an unknown write. */
  resolvedBy?: string;
  /** The later write that the model named as standing in for this one. */
  replacedBy?: string;
  /** The sub-agent run that made the write. */
  run?: string;
}

export interface Plan {
  goal: string;
  assumptions: string[];
  constraints: string[];
  steps: PlanStep[];
  done_when: string;
}

export interface PlanStep {
  title: string;
  status: 'open' | 'done' | 'skipped';
  summary?: string;
  artifacts?: string[];
}

export type IncompleteReason =
  | 'budget'
  | 'no_progress'
  | 'needs_input'
  | 'tool_failed'
  | 'effect_unknown'
  | 'rejected'
  | 'approval_expired'
  | 'unverified'
  | 'model_unavailable';

export type FailedReason = 'unknown_agent' | 'invalid_input' | 'model_refused' | 'model_error' | 'store_damaged';

export interface Ok<Output> {
  status: 'ok';
  output: Output;
}

export interface Incomplete {
  status: 'incomplete';
  reason: IncompleteReason;
  /** Which budget ran out. `writes` is the fixed limit on distinct writes. */
  limit?: LimitName | 'writes';
  bestGuess: string;
  missing: string[];
  nextStep: string;
}

export interface Failed {
  status: 'failed';
  reason: FailedReason;
  message: string;
}

export type Ending<Output = unknown> = Ok<Output> | Incomplete | Failed;

/** What a run did, however it ended. */
export interface RunRecord {
  format: number;
  usage: Usage;
  /** The latest writes, and every unknown one. */
  effects: Effect[];
  /** A line for each of the latest steps. */
  trace: string[];
  /** How long `effects` and `trace` would be uncut, and how often a person was asked. */
  totals: { effects: number; trace: number; asks: number };
  plan?: Plan;
}

export type RunResult<Output = unknown> = Ending<Output> & RunRecord;

export type CancelledRun = { status: 'cancelled' } & RunRecord;

export interface RunStatus extends RunRecord {
  state: 'running' | 'waiting' | 'ended';
  agent: string;
  /** The run that this one works for, if it is a sub-agent. */
  parent?: string;
  pending: PendingRequest[];
  /** The latest settled requests. */
  decided: Decision[];
  /** The limits in force, `time` in milliseconds. A missing one is unlimited. */
  limits: Partial<Record<LimitName, number>>;
  /** Set once the run has ended, and while it waits as incomplete. */
  ending?: Ending | { status: 'cancelled' | 'terminated' };
}

/** The memo field that lets runs be listed with no worker up. */
export const MEMO_KEY = 'loopwright';

export interface RunMemo {
  format: number;
  agent: string;
  /** The run that this one works for, if it is a sub-agent. */
  parent?: string;
  state: RunStatus['state'];
  /** Set once the run has continued as new, when Temporal's start time is no longer the run's. */
  startedAt?: string;
  /** Large inputs are left out; the `status` query has them. */
  pending?: PendingRequest[];
  status?: Ending['status'] | 'cancelled';
  reason?: string;
  usage?: Usage;
  asks?: number;
}

/** Keyword search attributes, written only where the namespace has them registered. */
export const SEARCH_ATTRIBUTES = { agent: 'LoopwrightAgent', state: 'LoopwrightState' } as const;

/** Estimated tokens of one request, by part. */
export interface ContextSize {
  /** Instructions and tool definitions. */
  prefix: number;
  /** Summary, plan and the record of writes. */
  summary: number;
  /** The goal, people's messages and notices. */
  messages: number;
  /** The model's own text and calls. */
  replies: number;
  results: number;
}

/** What the loop made of one tool call. */
export type CallDecision = 'done' | 'failed' | 'unknown' | 'cached' | 'duplicate' | 'invalid' | 'rejected' | 'skipped';

export type EventBody =
  | { type: 'run_started'; agent: string }
  | {
      type: 'model_replied';
      model: string;
      purpose: 'step' | 'summary' | 'closing' | 'critic';
      durationMs: number;
      inputTokens: number;
      outputTokens: number;
      cachedTokens: number;
      usd: number;
      context?: ContextSize;
      decision: 'call_tools' | 'answer' | 'unusable' | 'noted';
      reason?: string;
      /** The start of what the model said, masked. */
      text?: string;
    }
  | {
      type: 'tool_ended';
      callId: string;
      tool: string;
      /** The call in one line, masked. */
      summary: string;
      durationMs: number;
      /** Characters in the whole result. */
      resultSize: number;
      decision: CallDecision;
      reason?: string;
      /** The start of the result, masked. */
      preview?: string;
    }
  | { type: 'attempt_failed'; of: string; decision: 'retry' | 'fallback' | 'wait' | 'stop'; reason: string }
  | { type: 'answer_checked'; decision: 'accepted' | 'sent_back' | 'stopped'; reason?: string }
  | { type: 'progress_stalled'; decision: 'warn' | 'stop'; reason: string }
  | { type: 'model_escalated'; reason: string }
  | { type: 'plan_changed'; plan: Plan }
  | { type: 'child_started'; callId: string; agent: string; run: string }
  | { type: 'request_opened'; requestId: string; kind: PendingRequest['kind']; summary: string }
  | ({ type: 'request_closed'; waitedMs: number } & Omit<Decision, 'at'>)
  | { type: 'message_received'; by?: string }
  | { type: 'signal_refused'; reason: string }
  /** Only the client says `terminated`: such a run has no last word of its own. */
  | {
      type: 'run_ended';
      status: Ending['status'] | 'cancelled' | 'terminated';
      reason?: string;
      usage: Usage;
      asks: number;
    };

/** `seq` counts from 1 through the whole run; `at` is in epoch milliseconds. */
export type RunEvent = EventBody & { seq: number; step: number; at: number };

/** The reply to the `events` query. One execution holds only its own events. */
export interface EventPage {
  events: RunEvent[];
  /** The `seq` of this execution's first event. */
  firstSeq: number;
  /** The `seq` of its latest event. A long page stops short of it. */
  lastSeq: number;
  /** The Temporal run id of the execution that holds the events before `firstSeq`. */
  previousExecution?: string;
  ended: boolean;
  /** The steps taken so far. */
  steps: number;
  /** The run's key in the store, and from its first reply on, the store's id. */
  key: string;
  store?: string;
}
