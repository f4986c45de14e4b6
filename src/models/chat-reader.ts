import { isRecord } from '../text';
import type { ModelCall, ModelReply } from './model';
import { argumentsOf, fieldsOf, listOf, textOf, type Draft, type Fields, type ReplyReader } from './reply';

/** Fields outside the protocol, on the message and on each call. Their provider wants them back. */
export interface ChatOpaque {
  message?: Fields;
  calls?: Fields[];
}

/** The protocol's own fields, and those that describe a chunk and are refused in a request. */
const NOT_ECHOED = new Set(
  'role content refusal tool_calls function_call annotations audio id type function index channel token_id __proto__'.split(
    ' ',
  ),
);
const FINISHES = new Map<string, ModelReply['finish']>([
  ['length', 'cut'],
  ['max_tokens', 'cut'],
  ['model_length', 'cut'],
  ['content_filter', 'refused'],
  ['refusal', 'refused'],
]);
const BROKEN_FINISH = /error|insufficient_system_resource|^abort|malformed_function_call/i;

type OpenCall = ModelCall & { extra: Fields };

/** Gathers the chunks of a Chat Completions stream. */
export class ChatReader implements ReplyReader {
  private readonly calls: OpenCall[] = [];
  private readonly byIndex = new Map<unknown, OpenCall>();
  private readonly extra: Fields = {};
  private refused = false;

  constructor(private readonly draft: Draft) {}

  event(chunk: Fields): void {
    const { draft } = this;
    const usage = chunk.usage ?? fieldsOf(chunk.x_groq).usage;
    if (isRecord(usage)) draft.usage = usage;
    const [choice] = listOf(chunk.choices);
    if (!choice) return;
    this.delta(fieldsOf(choice.delta ?? choice.message));
    const reason = textOf(choice.finish_reason);
    if (choice.error || BROKEN_FINISH.test(reason)) draft.error = choice.error ?? `the model stopped with "${reason}"`;
    else if (reason && draft.finish !== 'cut') draft.finish = FINISHES.get(reason.toLowerCase()) ?? 'complete';
  }

  whole(completion: Fields): void {
    const [choice] = listOf(completion.choices);
    if (!choice) return;
    const message = fieldsOf(choice.message);
    const calls = listOf(message.tool_calls).map((call, index) => ({ ...call, index }));
    const delta = { ...message, tool_calls: calls };
    this.event({ ...completion, choices: [{ ...choice, delta, finish_reason: choice.finish_reason || 'stop' }] });
  }

  close(): void {
    const { draft, calls } = this;
    draft.calls = calls;
    if (this.refused && draft.finish) draft.finish = 'refused';
    const opaque: ChatOpaque = {};
    if (hasFields(this.extra)) opaque.message = this.extra;
    if (calls.some((call) => hasFields(call.extra))) opaque.calls = calls.map((call) => call.extra);
    if (hasFields(opaque)) draft.opaque = opaque;
  }

  private delta(delta: Fields): void {
    const parts = listOf(delta.content).filter((part) => part.type === 'text');
    const content = textOf(delta.content) + parts.map((part) => textOf(part.text)).join('');
    const refusal = textOf(delta.refusal);
    this.refused ||= refusal !== '';
    this.draft.text += this.draft.said(content + refusal);
    for (const piece of listOf(delta.tool_calls)) this.callPiece(piece);
    this.keepExtras(this.extra, delta);
  }

  private callPiece(piece: Fields): void {
    const called = fieldsOf(piece.function);
    const [id, name, more] = [textOf(piece.id), textOf(called.name), argumentsOf(called.arguments)];
    let call = typeof piece.index === 'number' ? this.byIndex.get(piece.index) : this.calls.at(-1);
    if (!call || startsAnother(call, { id, name, arguments: more })) {
      if (!id && !name && !more) return;
      this.calls.push((call = { id: '', name: '', arguments: '', extra: {} }));
      this.byIndex.set(piece.index, call);
      // An endless stream of empty calls must reach the size limit too.
      this.draft.characters += 100;
    }
    call.id ||= id;
    if (name !== call.name) call.name += this.draft.wrote(name);
    call.arguments += this.draft.wrote(more);
    this.keepExtras(call.extra, piece);
  }

  private keepExtras(kept: Fields, delta: Fields): void {
    for (const key in delta) {
      const value = delta[key];
      if (NOT_ECHOED.has(key) || value === null) continue;
      this.draft.characters += argumentsOf(value).length;
      if (Array.isArray(value)) {
        if (value.length > 0) kept[key] = value.reduce(appendDetail, Array.isArray(kept[key]) ? kept[key] : []);
      } else if (typeof value === 'string' && /reasoning|thinking/.test(key)) kept[key] = textOf(kept[key]) + value;
      else kept[key] = isRecord(value) ? { ...fieldsOf(kept[key]), ...value } : value;
    }
  }
}

const hasFields = (value: object): boolean => Object.keys(value).length > 0;

/** Some servers give parallel calls no index, or all the same one; others repeat the name on every piece. */
function startsAnother(open: ModelCall, piece: ModelCall): boolean {
  if (!piece.name || !open.name) return false;
  if (piece.id && open.id && piece.id !== open.id) return true;
  if (piece.name === open.name && !/^\s*\{/.test(piece.arguments)) return false;
  try {
    return isRecord(JSON.parse(open.arguments));
  } catch {
    return false;
  }
}

/** A signature covers a whole block of `reasoning_details`, so the block's streamed fragments are joined. */
function appendDetail(details: unknown[], next: unknown): unknown[] {
  const last = details.at(-1);
  const continues = isRecord(last) && isRecord(next) && last.type === next.type && last.index === next.index;
  const key = continues && /^reasoning\.(text|summary)$/.exec(textOf(next.type))?.[1];
  if (!continues || !key) details.push(next);
  else {
    const given = Object.entries(next).filter(([, value]) => value);
    Object.assign(last, Object.fromEntries(given), { [key]: textOf(last[key]) + textOf(next[key]) });
  }
  return details;
}
