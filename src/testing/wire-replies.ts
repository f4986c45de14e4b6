import { pieces, type PlayedReply } from './script-player';
import type { Api } from './wire-requests';

/** A reply as one API sends it. Events are split so that a stream can be slowed, or broken before its end. */
export interface Framed {
  whole: object;
  opening: string;
  pieces: string[];
  ending: string;
}

export const frame = (api: Api, turn: PlayedReply, model: unknown, serial: number): Framed =>
  (api === 'chat' ? frameChat : frameResponse)(turn, model, serial);

export const sse = (event: { type?: string; [field: string]: unknown }): string =>
  `${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`;

const now = () => Math.floor(Date.now() / 1_000);

function frameChat(turn: PlayedReply, model: unknown, serial: number): Framed {
  const { text, finish, usage: tokens } = turn;
  const header = { id: `chatcmpl-${serial}`, created: now(), model };
  const calls = turn.calls.map(({ id, ...called }) => ({ id, type: 'function', function: called }));
  const reason = finish === 'cut' ? 'length' : calls.length > 0 ? 'tool_calls' : 'stop';
  const field = finish === 'refused' ? 'refusal' : 'content';
  const usage = tokens && {
    prompt_tokens: tokens.inputTokens,
    completion_tokens: tokens.outputTokens,
    total_tokens: tokens.inputTokens + tokens.outputTokens,
    prompt_tokens_details: { cached_tokens: tokens.cachedTokens, cache_write_tokens: tokens.cacheWriteTokens },
  };
  const chunk = (fields: object) => sse({ ...header, object: 'chat.completion.chunk', ...fields });
  const delta = (fields: object, finishReason: string | null = null) =>
    chunk({ choices: [{ index: 0, delta: fields, finish_reason: finishReason }] });
  const message = {
    role: 'assistant',
    content: null,
    [field]: text || null,
    ...(calls.length > 0 && { tool_calls: calls }),
  };
  return {
    whole: { ...header, object: 'chat.completion', choices: [{ index: 0, message, finish_reason: reason }], usage },
    opening: delta({ role: 'assistant' }),
    pieces: [
      ...pieces(text, turn).map((piece) => delta({ [field]: piece })),
      ...calls.map((call, index) => delta({ tool_calls: [{ index, ...call }] })),
    ],
    ending: `${delta({}, reason)}${usage ? chunk({ choices: [], usage }) : ''}data: [DONE]\n\n`,
  };
}

function frameResponse(turn: PlayedReply, model: unknown, serial: number): Framed {
  const { finish, usage: tokens } = turn;
  const status = finish === 'cut' ? 'incomplete' : 'completed';
  const header = { id: `resp_${serial}`, object: 'response', created_at: now(), model };
  const items = outputItems(turn, status, serial);
  const whole = {
    ...header,
    status,
    incomplete_details: finish === 'cut' ? { reason: 'max_output_tokens' } : null,
    output: items.map(({ item }) => item),
    usage: tokens && {
      input_tokens: tokens.inputTokens,
      output_tokens: tokens.outputTokens,
      total_tokens: tokens.inputTokens + tokens.outputTokens,
      input_tokens_details: { cached_tokens: tokens.cachedTokens, cache_write_tokens: tokens.cacheWriteTokens },
      output_tokens_details: { reasoning_tokens: 0 },
    },
  };
  return {
    whole,
    opening: sse({ type: 'response.created', response: { ...header, status: 'in_progress', output: [] } }),
    pieces: items.flatMap(({ item, empty, stream, deltas }, at) => [
      sse({ type: 'response.output_item.added', output_index: at, item: { ...item, ...empty, status: 'in_progress' } }),
      ...deltas.map((delta) =>
        sse({ type: `response.${stream}.delta`, item_id: item.id, output_index: at, content_index: 0, delta }),
      ),
      sse({ type: 'response.output_item.done', output_index: at, item }),
    ]),
    ending: sse({ type: `response.${status}`, response: whole }),
  };
}

function outputItems(turn: PlayedReply, status: string, serial: number) {
  const { text } = turn;
  const part =
    turn.finish === 'refused' ? { type: 'refusal', refusal: text } : { type: 'output_text', text, annotations: [] };
  const message = {
    item: { type: 'message', id: `msg_${serial}`, status, role: 'assistant', content: [part] },
    empty: { content: [] },
    stream: part.type,
    deltas: pieces(text, turn),
  };
  const calls = turn.calls.map(({ id, ...called }, at) => ({
    item: { type: 'function_call', id: `fc_${serial}_${at}`, status, call_id: id, ...called },
    empty: { arguments: '' },
    stream: 'function_call_arguments',
    deltas: [called.arguments],
  }));
  return [...(text ? [message] : []), ...calls];
}
