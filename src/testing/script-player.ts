import { setTimeout as sleep } from 'node:timers/promises';
import { variants } from '../models/json-schema';
import type { JsonSchema, ModelCall, ModelReply, TokenUsage } from '../models/model';
import { head } from '../text';
import { DEFAULT_ASIDE, reply } from './script';
import type { Aside, Script, ScriptedFault, ScriptedReply, ScriptRequest, Turn } from './script';

/** A turn with every default filled in. */
export type Played = PlayedReply | (ScriptedFault & { message?: string });

export interface PlayedReply {
  kind: 'reply';
  text: string;
  calls: ModelCall[];
  finish: ModelReply['finish'];
  usage?: TokenUsage;
  delayMs?: number;
  chunkDelayMs?: number;
}

const CHARACTERS_PER_TOKEN = 4;

/** Errors as OpenAI words them, for the faults that have a status. */
export const HTTP_ERRORS: Partial<Record<ScriptedFault['name'], { status: number; code: string; message: string }>> = {
  server_error: { status: 500, code: 'server_error', message: 'The server had an error.' },
  rate_limit: { status: 429, code: 'rate_limit_exceeded', message: 'Rate limit reached.' },
  quota: { status: 429, code: 'insufficient_quota', message: 'The quota is spent.' },
  bad_key: { status: 401, code: 'invalid_api_key', message: 'Incorrect API key provided.' },
  overflow: { status: 400, code: 'context_length_exceeded', message: 'The input exceeds the context window.' },
  bad_call: { status: 400, code: 'tool_use_failed', message: 'The tool call did not match its schema.' },
  invalid: { status: 400, code: 'invalid_request_error', message: 'The request was refused.' },
};

/** Takes a script through its requests, for the model in process and the server alike. */
export class ScriptPlayer {
  readonly requests: ScriptRequest[] = [];
  private readonly asked = { auto: 0, none: 0 };
  private readonly turns: Record<'auto' | 'none', Turn[]> = { auto: [], none: [] };
  private firstProblem?: string;
  private callsMade = 0;

  constructor(
    private readonly script: Script,
    private readonly record = true,
  ) {
    for (const entry of typeof script === 'function' ? [] : script) {
      if (isAside(entry)) this.turns.none.push(entry.turn);
      else this.turns.auto.push(entry);
    }
  }

  receive(incoming: Omit<ScriptRequest, 'index' | 'aborted'>): ScriptRequest {
    const request = { ...incoming, index: this.asked[incoming.toolChoice]++, aborted: false };
    if (this.record) this.requests.push(request);
    return request;
  }

  async play(request: ScriptRequest): Promise<Played> {
    let chosen;
    try {
      chosen =
        typeof this.script === 'function' ? await this.script(request) : this.turns[request.toolChoice][request.index];
    } catch (error) {
      return this.refuse(`The script threw: ${String(error)}`);
    }
    let turn = chosen === undefined ? undefined : expand(chosen);
    if (request.toolChoice === 'none' && (!turn || (turn.kind === 'reply' && turn.calls.length > 0))) {
      turn = reply(request.output ? JSON.stringify(simplest(request.output, request.output)) : DEFAULT_ASIDE);
    }
    if (!turn) return this.refuse(`The script has no turn ${request.index + 1}: the model was asked too many times.`);
    return turn.kind === 'fault' ? turn : this.deliver(turn, request);
  }

  /** Fails the request at hand, and `assertDone` later. */
  refuse(message: string): Played {
    this.firstProblem ??= message;
    return { kind: 'fault', name: 'invalid', message };
  }

  assertDone(): void {
    if (this.firstProblem) throw new Error(this.firstProblem);
    const unused = (['auto', 'none'] as const).flatMap((sort) => this.turns[sort].slice(this.asked[sort]));
    if (unused.length > 0) {
      throw new Error(`The script has ${unused.length} unused turn(s), from ${head(JSON.stringify(unused[0]), 200)}`);
    }
  }

  private deliver(turn: ScriptedReply, request: ScriptRequest): PlayedReply {
    const room = request.maxOutputTokens * CHARACTERS_PER_TOKEN;
    const text = (turn.text ?? '').length > room ? head(turn.text ?? '', room) : (turn.text ?? '');
    let size = (turn.text ?? '').length;
    const calls: ModelCall[] = [];
    for (const { id = `call_${++this.callsMade}`, name, arguments: written } of turn.calls) {
      size += name.length;
      if (size <= room)
        calls.push({ id, name, arguments: size + written.length > room ? head(written, room - size) : written });
      size += written.length;
    }
    const wanted = turn.usage?.outputTokens ?? Math.ceil(size / CHARACTERS_PER_TOKEN);
    const usage = {
      inputTokens: Math.ceil(inputSize(request) / CHARACTERS_PER_TOKEN),
      cachedTokens: 0,
      cacheWriteTokens: 0,
      ...turn.usage,
      outputTokens: Math.min(wanted, request.maxOutputTokens),
    };
    const finish = size > room || wanted > request.maxOutputTokens ? 'cut' : (turn.finish ?? 'complete');
    return { ...turn, text, calls, finish, usage: turn.usage === null ? undefined : usage };
  }
}

/** Waits `ms`, which may be `Infinity`. Rejects when the signal aborts. */
export async function pause(ms: number | undefined, signal: AbortSignal): Promise<void> {
  if (ms) await sleep(Math.min(ms, 2 ** 31 - 1), undefined, { signal });
}

/** The pieces in which text is streamed: words when it is slow, else a few large ones. */
export const pieces = (text: string, { chunkDelayMs }: PlayedReply): string[] =>
  text.match(chunkDelayMs ? /\S+\s*|\s+/g : /[^]{1,2000}/gu) ?? [];

const isAside = (entry: Turn | Aside): entry is Aside =>
  typeof entry === 'object' && 'kind' in entry && entry.kind === 'aside';

const expand = (turn: Turn): ScriptedReply | ScriptedFault =>
  typeof turn === 'object' && 'kind' in turn && turn.kind !== 'call' ? turn : reply(turn);

function inputSize({ instructions, tools, output, messages }: ScriptRequest): number {
  let size = instructions.length + JSON.stringify([tools, output]).length;
  for (const message of messages) {
    size += message.text.length + 4 * CHARACTERS_PER_TOKEN;
    for (const call of message.role === 'assistant' ? message.calls : [])
      size += call.name.length + call.arguments.length;
  }
  return size;
}

function simplest(schema: unknown, root: JsonSchema): unknown {
  const [shape = {}] = variants(schema, root);
  if (shape.const !== undefined || shape.enum) return shape.const ?? shape.enum?.[0];
  if (shape.type === 'object') {
    return Object.fromEntries((shape.required ?? []).map((key) => [key, simplest(shape.properties?.[key], root)]));
  }
  if (shape.type === 'array') return Array.from({ length: shape.minItems ?? 0 }, () => simplest(shape.items, root));
  if (shape.type === 'number' || shape.type === 'integer') return shape.minimum ?? 1;
  if (shape.type === 'string') return DEFAULT_ASIDE;
  return shape.type === 'boolean' ? true : null;
}
