import type { z } from 'zod';
import type { Duration } from '../contract';

export type Awaitable<T> = T | Promise<T>;

/** What a tool is told about the call. */
export interface ToolCall<Context = unknown> {
  /** The same for every attempt at one write, and for nothing else. Pass it to the service that you call. */
  idempotencyKey: string;
  /** Fires at the tool's timeout. For a read, also when the run is cancelled or out of time. */
  signal: AbortSignal;
  /** The run's `context`. The model never sees it. */
  context: Context;
  runId: string;
}

/** What became of a write whose outcome was lost. `output` is shown to the model as the write's result. */
export type Reconciled = 'done' | 'failed' | 'unknown' | { outcome: 'done' | 'failed' | 'unknown'; output?: unknown };

export interface ToolOptions<Input, Output, Context> {
  description: string;
  /** An object schema. Mark a field `.meta({ sensitive: true })` to keep it out of logs and summaries. */
  input: z.ZodType<Input>;
  /** The part of the run's `context` that the tool needs. */
  context?: z.ZodType<Context>;
  effect: 'read' | 'write';
  /** A second attempt with the same `idempotencyKey` is harmless, so the write may be retried. */
  idempotent?: boolean;
  /** Every call runs, even one just like an earlier call: shells, file edits. */
  repeatable?: boolean;
  /** Identical calls run, this far apart, and are not taken for a loop. */
  pollEvery?: Duration;
  needsApproval?: boolean | ((input: Input, call: Pick<ToolCall<Context>, 'context'>) => Awaitable<boolean>);
  /** For one attempt. Default: 60 seconds. */
  timeout?: Duration;
  /** For one call, drawn from the run's `retries`. Default: 2. */
  retries?: number;
  /** A business key, used in place of ours. */
  idempotencyKey?: (input: Input) => string;
  run: (input: Input, call: ToolCall<Context>) => Awaitable<Output>;
  reconcile?: (input: Input, call: ToolCall<Context>) => Awaitable<Reconciled>;
  /** What the model sees in place of the whole output, which it can still read as an artifact. */
  view?: (output: Output) => unknown;
}

export type Tool<Input = unknown, Output = unknown, Context = unknown> = ToolOptions<Input, Output, Context> & {
  readonly kind: 'tool';
};

/** Any tool that can work with this context. */
export interface ToolFor<Context> {
  readonly kind: 'tool';
  run: (input: never, call: ToolCall<Context>) => unknown;
}

/** Definitions are checked when a worker starts, where the agent and tool have names to report. */
export const defineTool = <Input, Output, Context = unknown>(
  options: ToolOptions<Input, Output, Context>,
): Tool<Input, Output, Context> => ({ ...options, kind: 'tool' });

export interface AgentTool {
  readonly kind: 'agent';
  agent: string;
  description: string;
  needsApproval?: boolean;
}

/** Another agent of the same worker as a tool. It runs as a child workflow, on a share of its caller's budget. */
export const agentTool = (agent: string, options: Omit<AgentTool, 'kind' | 'agent'>): AgentTool => ({
  ...options,
  kind: 'agent',
  agent,
});

// A registered symbol is recognised across copies of the package, where `instanceof` is not.
const TOOL_ERROR = Symbol.for('loopwright.ToolError');

/** A tool's word that nothing happened. Unlike any other exception's, its message is shown to the model. */
export class ToolError extends Error {
  override readonly name = 'ToolError';
  readonly retryable: boolean;

  constructor(message: string, options: ErrorOptions & { retryable?: boolean } = {}) {
    super(message, options);
    this.retryable = options.retryable ?? false;
    Object.defineProperty(this, TOOL_ERROR, { value: true });
  }
}

export const isToolError = (error: unknown): error is ToolError =>
  typeof error === 'object' && error !== null && TOOL_ERROR in error;
