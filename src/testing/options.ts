import type { Agent, Agents } from '../agents/agent';
import type { Reconciled, ToolCall } from '../agents/tool';
import type { Approval, Budget, PendingRequest, Rejection, UserMessage } from '../contract';
import type { Script } from './script';

/** A scripted person's word on a request. With none, the request is left to expire. */
export type ScriptedDecision =
  | 'approve'
  | 'reject'
  | ({ decision: 'approve' } & Partial<Omit<Approval, 'requestId'>>)
  | ({ decision: 'reject' } & Partial<Omit<Rejection, 'requestId'>>);

export type Decide = (request: PendingRequest) => ScriptedDecision | undefined | Promise<ScriptedDecision | undefined>;

export const ATTEMPT_FAULTS = ['throw', 'timeout', 'lost_before', 'lost_after', 'none'] as const;

/** What goes wrong with one attempt. Only with `lost_after` and `none` does the work itself run. */
export type AttemptFault = (typeof ATTEMPT_FAULTS)[number];

/** The key in `faults` for model calls. No tool can have this name. */
export const MODEL = '$model';

/** A tool's `run`, or that and more. Its schema, gate and other options stay. */
export type Stub = StubParts['run'] | StubParts;

// An agent's type does not name its tools. As methods, these accept a stub that declares its own input type.
interface StubParts {
  run(input: Record<string, unknown>, call: ToolCall): unknown;
  reconcile?(input: Record<string, unknown>, call: ToolCall): Reconciled | Promise<Reconciled>;
  view?(output: unknown): unknown;
}

export interface TestRunOptions<Context = unknown, A extends Agents = Agents> {
  id?: string;
  budget?: Budget;
  context?: Context;
  after?: string;
  onIncomplete?: 'return' | 'wait';
  /** Played in place of every model, by all agents in turn or by each its own. It must be used up exactly. */
  script?: Script | { [Name in keyof A]?: Script };
  /** A word for every tool call that waits, a list with one for each request in turn, or a function. */
  decide?: 'approve' | 'reject' | readonly ScriptedDecision[] | Decide;
  /** Stubs by tool name, in every agent that has the tool. */
  tools?: Record<string, Stub>;
  /** By tool name, or `$model`: one fault for each attempt in turn. */
  faults?: Record<string, AttemptFault | readonly AttemptFault[]>;
  /** Each arrives while the model is working on the step, so it is seen at the next. */
  messages?: readonly (UserMessage & { duringStep: number })[];
  /** In place of the agents' own. */
  onWaiting?: Agent['onWaiting'];
}
