import { isRecord } from '../text';
import { argumentsOf, fieldsOf, listOf, textOf, type Draft, type Fields, type ReplyReader } from './reply';

/** Gathers the events of a Responses stream. */
export class ResponsesReader implements ReplyReader {
  private items: Fields[] = [];
  /** All that is known of the text if the reply is cut before its item is done. */
  private streamed = '';
  private itemCharacters = 0;

  constructor(private readonly draft: Draft) {}

  event(event: Fields): void {
    const { draft } = this;
    switch (event.type) {
      case 'response.output_text.delta':
      case 'response.refusal.delta':
        this.streamed += draft.said(textOf(event.delta));
        break;
      case 'response.function_call_arguments.delta':
        draft.wrote(textOf(event.delta));
        break;
      case 'response.output_item.done':
        this.add(fieldsOf(event.item));
        break;
      case 'response.completed':
      case 'response.incomplete':
      case 'response.failed':
        this.end({ status: event.type.slice('response.'.length), ...fieldsOf(event.response) });
        break;
      case 'error':
        draft.error = event;
    }
  }

  whole(response: Fields): void {
    if (Array.isArray(response.output)) this.end({ status: 'completed', ...response });
  }

  close(): void {
    const { draft, items } = this;
    const messages = items.filter((item) => item.type === 'message');
    draft.calls = items
      .filter((item) => item.type === 'function_call')
      .map((item) => ({ id: textOf(item.call_id), name: textOf(item.name), arguments: argumentsOf(item.arguments) }));
    // Commentary may stand beside calls, but is never the answer.
    const spoken = messages.filter((item) => draft.calls.length > 0 || item.phase !== 'commentary');
    draft.text = messages.length > 0 ? spoken.map(wordsOf).filter(Boolean).join('\n\n') : this.streamed;
    if (this.streamed === '') draft.said(draft.text);
    const refused = messages.some((item) => listOf(item.content).some((part) => part.type === 'refusal'));
    if (refused && draft.finish) draft.finish = 'refused';
    const kept = items.slice(0, items.findLastIndex((item) => item.type !== 'reasoning') + 1);
    const whole = draft.finish === 'complete' && (messages.length > 0 || draft.text === '');
    if (whole && kept.some(mattersToSource)) draft.opaque = kept.map((item) => hollow(item, draft.text));
  }

  private add(item: Fields): void {
    this.items.push(item);
    this.itemCharacters += JSON.stringify(item).length;
    this.draft.characters = Math.max(this.draft.characters, this.itemCharacters);
  }

  private end(response: Fields): void {
    const { draft } = this;
    draft.ended = true;
    if (isRecord(response.usage)) draft.usage = response.usage;
    // Some servers leave items out of the events, and some out of the final response.
    const output = listOf(response.output);
    if (output.length > this.items.length) {
      this.items = [];
      this.itemCharacters = 0;
      for (const item of output) this.add(item);
    }
    if (response.status === 'completed') draft.finish = 'complete';
    else if (response.status !== 'incomplete')
      draft.error = response.error ?? `the response is ${textOf(response.status)}`;
    else draft.finish = fieldsOf(response.incomplete_details).reason === 'content_filter' ? 'refused' : 'cut';
  }
}

const wordsOf = (message: Fields): string =>
  textOf(message.content) +
  listOf(message.content)
    .map((part) => textOf(part.text ?? part.refusal))
    .join('');

const PLAIN_FIELDS = new Set('type id status role content call_id name arguments'.split(' '));

/** Plain messages and calls can be rebuilt from the transcript. */
const mattersToSource = (item: Fields): boolean =>
  (item.type !== 'message' && item.type !== 'function_call') ||
  Object.entries(item).some(([key, value]) => value !== null && !PLAIN_FIELDS.has(key));

/** An item less what the transcript already holds. */
function hollow(item: Fields, text: string): Fields {
  const { call_id: _id, name: _name, arguments: _arguments, content: _content, ...rest } = item;
  return item.type === 'function_call' || (item.type === 'message' && wordsOf(item) === text) ? rest : item;
}
