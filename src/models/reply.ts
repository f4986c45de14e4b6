import { isRecord } from '../text';
import type { Endpoint } from './endpoint';
import type { ModelCall, ModelFault, ModelReply, ModelRequest, TokenUsage } from './model';
import { isPortableId, MAX_CALL_ID } from './wire';

export type Fields = Record<string, unknown>;

/** One of the two APIs. */
export interface Protocol {
  path: string;
  encode(request: ModelRequest): Buffer;
  read(draft: Draft): ReplyReader;
  /** Learns from a refusal. True if the request would now be sent differently. */
  adapt?(refusal: ModelFault): boolean;
}

export interface ReplyReader {
  event(data: Fields): void;
  /** The body of a server that ignored `stream`. */
  whole(data: Fields): void;
  /** Puts the text, calls and opaque fields into the draft. */
  close(): void;
}

/** A reply as far as it has come. */
export class Draft {
  text = '';
  calls: ModelCall[] = [];
  opaque?: unknown;
  usage?: Fields;
  /** Unset until the provider says why it stopped. */
  finish?: ModelReply['finish'];
  error?: unknown;
  /** Nothing more is expected, not even usage. */
  ended = false;
  /** The last event held text or arguments, so the model is not in a silent spell of reasoning. */
  writing = false;
  characters = 0;

  constructor(private readonly onText?: (delta: string) => void) {}

  /** Counts a piece of output, and returns it. */
  wrote(piece: string): string {
    this.characters += piece.length;
    this.writing ||= piece !== '';
    return piece;
  }

  /** The same for a piece that people may follow live. */
  said(piece: string): string {
    if (piece) this.onText?.(piece);
    return this.wrote(piece);
  }
}

export const fieldsOf = (value: unknown): Fields => (isRecord(value) ? value : {});
export const listOf = (value: unknown): Fields[] => (Array.isArray(value) ? value.filter(isRecord) : []);
export const textOf = (value: unknown): string => (typeof value === 'string' ? value : '');
export const argumentsOf = (value: unknown): string =>
  typeof value === 'string' || value === undefined || value === null ? textOf(value) : JSON.stringify(value);

export function toReply(draft: Draft, finish: ModelReply['finish'], endpoint: Endpoint): ModelReply {
  const calls = draft.calls.map((call) => ({
    id: call.id.length > MAX_CALL_ID ? '' : call.id.toWellFormed(),
    name: call.name.slice(0, 200).toWellFormed(),
    arguments: call.arguments.trim() === '' ? '{}' : call.arguments.toWellFormed(),
  }));
  const reply: ModelReply = {
    kind: 'reply',
    finish,
    message: { role: 'assistant', text: draft.text.toWellFormed(), calls },
  };
  const { usage, reasoningTokens } = readUsage(draft.usage ?? {});
  if (usage.inputTokens > 0 && (usage.outputTokens > 0 || draft.characters === 0)) reply.usage = usage;
  // An id of unusual shape is itself something that only its source takes back.
  if (draft.opaque !== undefined || calls.some(({ id }) => id !== '' && !isPortableId(id, endpoint))) {
    reply.message.opaque = { source: endpoint.source, data: draft.opaque ?? null };
  }
  if (draft.opaque !== undefined && reasoningTokens > 0) reply.message.hiddenTokens = reasoningTokens;
  return reply;
}

const count = (value: unknown): number => (Number.isFinite(Number(value)) ? Math.max(0, Math.ceil(Number(value))) : 0);

function readUsage(raw: Fields): { usage: TokenUsage; reasoningTokens: number } {
  const inputTokens = count(raw.prompt_tokens ?? raw.input_tokens);
  const input = fieldsOf(raw.prompt_tokens_details ?? raw.input_tokens_details);
  const output = fieldsOf(raw.completion_tokens_details ?? raw.output_tokens_details);
  const reported = count(raw.completion_tokens ?? raw.output_tokens);
  // Gemini and xAI count reasoning only in the total.
  const outputTokens = Math.max(reported, count(raw.total_tokens) - inputTokens);
  const cachedTokens = Math.min(inputTokens, count(input.cached_tokens ?? raw.prompt_cache_hit_tokens));
  const cacheWriteTokens = Math.min(inputTokens - cachedTokens, count(input.cache_write_tokens));
  return {
    usage: { inputTokens, outputTokens, cachedTokens, cacheWriteTokens },
    reasoningTokens: Math.max(count(output.reasoning_tokens), outputTokens - reported),
  };
}
