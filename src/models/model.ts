import type { z } from 'zod';

/** The model seam: one request in, one reply or fault out. Retries and budgets are the loop's job. */
export interface Model {
  readonly name: string;
  /** For telemetry: `openai`, or the host of another server. */
  readonly provider: string;
  readonly contextWindow?: number;
  /** The most that one reply may be asked to produce. */
  readonly maxReplyTokens: number;
  /** Dollars for the tokens of one call. Absent when the price is unknown. */
  readonly price?: (tokens: TokenUsage) => number;
  /** Never throws for anything a provider can do. Aborting `signal` yields an `aborted` fault. */
  generate(request: ModelRequest, options: GenerateOptions): Promise<ModelReply | ModelFault>;
}

export interface GenerateOptions {
  signal: AbortSignal;
  onText?: (delta: string) => void;
}

export type JsonSchema = z.core.JSONSchema.BaseSchema;

/** Specs, lists of specs and messages keep their identity from step to step, so drivers may cache by it. */
export interface ModelRequest {
  instructions: string;
  messages: readonly Message[];
  tools: readonly ToolSpec[];
  /** `none` keeps the tools in the cached prefix but forbids calling them. */
  toolChoice: 'auto' | 'none';
  /** The shape of the final answer; always an object at the root. */
  output?: JsonSchema;
  maxOutputTokens: number;
  /** The same for requests that share a prefix. */
  cacheKey: string;
}

export interface ToolSpec {
  name: string;
  description: string;
  parameters: JsonSchema;
}

/** An assistant message is followed by one tool message for each of its calls, in order. */
export type Message = { role: 'user'; text: string } | AssistantMessage | ToolMessage;

export interface AssistantMessage {
  role: 'assistant';
  text: string;
  calls: readonly ModelCall[];
  /** What the provider needs back, such as encrypted reasoning. A driver sends it only to its `source`. */
  opaque?: { source: string; data: unknown };
  /** Output tokens spent on reasoning that `opaque` carries back in. */
  hiddenTokens?: number;
}

export interface ToolMessage {
  role: 'tool';
  text: string;
}

export interface ModelCall {
  /** The provider's id: echoed, never trusted. */
  id: string;
  name: string;
  /** As the model wrote them; may be broken JSON. */
  arguments: string;
}

/** Cached and cache-write tokens are part of `inputTokens`; reasoning is part of `outputTokens`. */
export interface TokenUsage {
  inputTokens: number;
  outputTokens: number;
  cachedTokens: number;
  cacheWriteTokens: number;
}

export interface ModelReply {
  kind: 'reply';
  message: AssistantMessage;
  /** `cut`: stopped by the token cap. `refused`: a refusal or a content filter, with any words in `message.text`. */
  finish: 'complete' | 'cut' | 'refused';
  /** Absent when the provider reported none, or zero. */
  usage?: TokenUsage;
}

export interface ModelFault {
  kind: 'fault';
  /**
   * - `transient`: worth retrying.
   * - `unavailable`: a retry will not help, but another model or a person may (quota, key, unknown model).
   * - `overflow`: the request does not fit the context window.
   * - `bad_call`: the provider refused the model's own tool call; another turn may fix it.
   * - `invalid`: the provider refused the request.
   */
  fault: 'transient' | 'unavailable' | 'overflow' | 'bad_call' | 'invalid' | 'aborted';
  /** Short, names the cause, and holds no credentials: it goes into history. */
  message: string;
  /** Whether the provider may have charged for the attempt. */
  billed: boolean;
  retryAfterMs?: number;
}
