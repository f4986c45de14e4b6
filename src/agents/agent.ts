import type { z } from 'zod';
import type { Budget, Duration, Effect, PendingRequest } from '../contract';
import type { CompactionOptions } from '../loop/context';
import type { Model } from '../models/model';
import type { AgentTool, Awaitable, ToolFor } from './tool';

/** A value as it is after a trip through JSON. */
export type AsJson<T> = T extends { toJSON(): infer Json }
  ? Json
  : T extends bigint
    ? string
    : T extends ReadonlySet<infer Item>
      ? AsJson<Item>[]
      : T extends ReadonlyMap<unknown, infer Item>
        ? Record<string, AsJson<Item>>
        : T extends object
          ? { [Key in keyof T]: AsJson<T[Key]> }
          : T;

/** The run whose answer is being checked. */
export interface CheckedRun<Input, Context> {
  input: Input;
  context: Context;
  effects: Effect[];
  runId: string;
  signal: AbortSignal;
}

/** `true` passes the answer. `false`, or a string that says what is wrong, sends it back to the model. */
export type Verification = boolean | string | { ok: boolean; reason?: string };

export interface Critic {
  readonly kind: 'critic';
  /** Default: the agent's model. */
  model?: Model;
  /** What to hold the answer to, beyond the goal. */
  criteria?: string;
}

/** A `verify` that has a model check the answer against the original goal. Its calls are charged to the budget. */
export const critic = (options: Omit<Critic, 'kind'> = {}): Critic => ({ ...options, kind: 'critic' });

export type WaitingRequest = PendingRequest & { runId: string };

export interface AgentOptions<Input extends z.ZodType, Output extends z.ZodType, Context extends z.ZodType> {
  model: Model;
  instructions: string | ((input: z.output<Input>, context: z.output<Context>) => Awaitable<string>);
  /** Default: text. */
  input?: Input;
  /** Default: text. */
  output?: Output;
  /** Given at the start, for tools and `needsApproval`. It is in history, but the model never sees it. */
  context?: Context;
  tools?: Record<string, ToolFor<z.output<Context>> | AgentTool>;
  budget?: Budget;
  verify?:
    | Critic
    | ((
        answer: AsJson<z.output<Output>>,
        run: CheckedRun<z.output<Input>, z.output<Context>>,
      ) => Awaitable<Verification>);
  /** The run begins with a plan, and does not end `ok` with steps open. */
  plan?: boolean;
  /** Tried in order when the model is unavailable. */
  fallback?: Model | Model[];
  /** Takes over when the run stalls or keeps failing `verify`. */
  escalateTo?: Model;
  compaction?: CompactionOptions;
  /** The longest that one `verify` may take. Default: 5 minutes. */
  verifyTimeout?: Duration;
  /** Default: 7 days. */
  approvalTimeout?: Duration;
  /** `wait` parks an incomplete run until a person carries it on. Default: `return`. */
  onIncomplete?: 'return' | 'wait';
  /** Tells someone about a request. It is retried until it succeeds or the request is settled. */
  onWaiting?: (request: WaitingRequest) => unknown;
}

export type Agent<
  Input extends z.ZodType = z.ZodType,
  Output extends z.ZodType = z.ZodType,
  Context extends z.ZodType = z.ZodType,
> = AgentOptions<Input, Output, Context> & {
  readonly kind: 'agent_definition';
  /** Only a type: what callers send and get. */
  readonly types?: { input: z.input<Input>; output: AsJson<z.output<Output>>; context: z.input<Context> };
};

export const defineAgent = <
  Input extends z.ZodType = z.ZodString,
  Output extends z.ZodType = z.ZodString,
  Context extends z.ZodType = z.ZodUnknown,
>(
  options: AgentOptions<Input, Output, Context>,
): Agent<Input, Output, Context> => ({ ...options, kind: 'agent_definition' });

export interface AnyAgent {
  readonly kind: 'agent_definition';
  readonly types?: { input: unknown; output: unknown; context: unknown };
}

export type Agents = Record<string, AnyAgent>;
export type InputOf<A extends AnyAgent> = NonNullable<A['types']>['input'];
export type OutputOf<A extends AnyAgent> = NonNullable<A['types']>['output'];
export type ContextOf<A extends AnyAgent> = NonNullable<A['types']>['context'];
