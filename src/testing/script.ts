import type { ModelReply, ModelRequest, TokenUsage } from '../models/model';

/** One reply of a scripted model: final text, a call, several calls, or what `reply`, `answer` or `fault` make. */
export type Turn = string | ScriptedCall | readonly ScriptedCall[] | ScriptedReply | ScriptedFault;

/**
 * Turns in order, or a function that picks one for each request.
 *
 * Requests that may call no tool (closing words, summaries, critics) are asides. In a list they take the `aside`
 * entries in order, and never a step's turn. With none left, or when a function gives no text, they get
 * `DEFAULT_ASIDE`, or the simplest JSON that fits the requested output.
 */
export type Script =
  readonly (Turn | Aside)[] | ((request: ScriptRequest) => Turn | undefined | Promise<Turn | undefined>);

export const DEFAULT_ASIDE = 'This is a scripted reply.';

export interface ScriptRequest extends Pick<ModelRequest, 'instructions' | 'messages' | 'tools' | 'output'> {
  /** How many requests of this sort, step or aside, came before. */
  index: number;
  /** `none` marks an aside. */
  toolChoice: 'auto' | 'none';
  /** `Infinity` if the request set no cap. */
  maxOutputTokens: number;
  /** The JSON that came over HTTP; for a model in process, the request itself. */
  body: Record<string, unknown>;
  /** Set once the caller gives up before the reply is whole. */
  aborted: boolean;
}

export interface ScriptedCall {
  kind: 'call';
  name: string;
  arguments: string;
  id?: string;
}

export interface ReplyOptions {
  /** Text beside the calls. */
  text?: string;
  /** Replaces the default of a token for four characters. `null` reports no usage. */
  usage?: Partial<TokenUsage> | null;
  finish?: ModelReply['finish'];
  /** The wait before the reply begins. `Infinity` waits until the caller gives up. */
  delayMs?: number;
  /** The wait before each word. */
  chunkDelayMs?: number;
}

export interface ScriptedReply extends ReplyOptions {
  kind: 'reply';
  calls: readonly ScriptedCall[];
}

export const FAULTS = [
  'server_error',
  'rate_limit',
  'quota',
  'bad_key',
  'overflow',
  'bad_call',
  'invalid',
  'reset',
  'stall',
  'cut_stream',
  'error_in_stream',
  'length',
  'refusal',
  'empty',
] as const;

export type FaultName = (typeof FAULTS)[number];

export interface ScriptedFault {
  kind: 'fault';
  name: Exclude<FaultName, 'length' | 'refusal' | 'empty'>;
  retryAfterMs?: number;
  delayMs?: number;
}

export interface Aside {
  kind: 'aside';
  turn: Turn;
}

/** A tool call. A string is sent as the raw arguments, so it may be empty or broken JSON. */
export const call = (name: string, input: object | string = {}, options: { id?: string } = {}): ScriptedCall => ({
  kind: 'call',
  name,
  arguments: typeof input === 'string' ? input : JSON.stringify(input),
  ...options,
});

/** Text or calls, with control over how they are delivered. */
export const reply = (
  content: string | ScriptedCall | readonly ScriptedCall[],
  options: ReplyOptions = {},
): ScriptedReply =>
  typeof content === 'string'
    ? { kind: 'reply', calls: [], text: content, ...options }
    : { kind: 'reply', calls: [content].flat(), ...options };

/** The final answer of an agent that has an `output` schema. */
export const answer = (output: unknown, options?: ReplyOptions): ScriptedReply =>
  reply(JSON.stringify(output), options);

/** Something going wrong at the provider. 500 and 429 stand for `server_error` and `rate_limit`. */
export function fault(what: FaultName | 500 | 429, options: { retryAfterMs?: number; delayMs?: number } = {}): Turn {
  const name = what === 500 ? 'server_error' : what === 429 ? 'rate_limit' : what;
  const { delayMs } = options;
  if (!FAULTS.includes(name)) throw new Error(`Unknown fault "${name}". The faults are ${FAULTS.join(', ')}.`);
  if (name === 'length') return reply('This reply was cut off in the mid', { finish: 'cut', delayMs });
  if (name === 'refusal') return reply('I cannot help with that.', { finish: 'refused', delayMs });
  if (name === 'empty') return reply('', { delayMs });
  return { kind: 'fault', name, ...options };
}

/** The reply to the next request that may call no tool. Its place among a list's other turns does not matter. */
export const aside = (turn: Turn): Aside => ({ kind: 'aside', turn });
