import { OUTPUT_PREFACE } from '../models/chat';
import type { JsonSchema, Message, ModelCall, ToolSpec } from '../models/model';
import { fieldsOf, listOf, textOf, type Fields } from '../models/reply';
import { isRecord } from '../text';
import type { ScriptRequest } from './script';

export type Api = 'chat' | 'responses';

/** Reads a request of either API, and throws where a strict provider would answer 400. */
export function readRequest(api: Api, json: string): Omit<ScriptRequest, 'index' | 'aborted'> {
  const body = fieldsOf(/\\ud[89a-f]/i.test(json) ? JSON.parse(json, refuseIllFormed) : JSON.parse(json));
  const transcript = new Transcript();
  if (api === 'chat') for (const message of listOf(body.messages)) transcript.addChat(message);
  else if (typeof body.input === 'string') transcript.addItem({ role: 'user', content: body.input });
  else for (const item of listOf(body.input)) transcript.addItem(item);
  transcript.requireAnswers();
  const system = [textOf(body.instructions), ...transcript.system].filter(Boolean).join('\n\n');
  const [instructions = '', stated] = system.split(OUTPUT_PREFACE);
  const format = fieldsOf(fieldsOf(body.response_format).json_schema ?? fieldsOf(body.text).format);
  return {
    instructions: stated ? instructions.replace(/\n\n$/, '') : instructions,
    messages: transcript.messages,
    tools: listOf(body.tools).map((tool) => readTool(fieldsOf(tool.function ?? tool))),
    toolChoice: body.tool_choice === 'none' ? 'none' : 'auto',
    output: stated ? JSON.parse(stated) : (format.schema as JsonSchema | undefined),
    maxOutputTokens: Number(body.max_output_tokens ?? body.max_completion_tokens ?? body.max_tokens ?? Infinity),
    body,
  };
}

function refuseIllFormed(key: string, value: unknown): unknown {
  if (typeof value === 'string' && !value.isWellFormed()) throw new Error(`"${key}" holds a lone surrogate`);
  return value;
}

function checkedName(name: unknown): string {
  if (!/^[\w-]{1,64}$/.test(textOf(name))) throw new Error(`${JSON.stringify(name)} is not a valid tool name`);
  return textOf(name);
}

const readTool = (tool: Fields): ToolSpec => ({
  name: checkedName(tool.name),
  description: textOf(tool.description),
  parameters: fieldsOf(tool.parameters),
});

const contentOf = (content: unknown): string =>
  textOf(content) ||
  listOf(content)
    .map((part) => textOf(part.text))
    .join('');

class Transcript {
  readonly messages: Message[] = [];
  readonly system: string[] = [];
  private readonly ids = new Set<string>();
  private readonly unanswered = new Set<string>();

  addChat({ role, content, tool_calls: toolCalls, tool_call_id: answered }: Fields): void {
    const text = contentOf(content);
    if (role === 'tool') return this.addResult(answered, text);
    this.requireAnswers();
    if (role === 'system' || role === 'developer') this.system.push(text);
    else if (role === 'user') this.messages.push({ role, text });
    else {
      const calls = listOf(toolCalls).map((call) => this.open(call.id, fieldsOf(call.function)));
      if (text === '' && calls.length === 0) throw new Error('an assistant message has neither content nor calls');
      this.messages.push({ role: 'assistant', text, calls });
    }
  }

  addItem(item: Fields): void {
    if (item.type === 'function_call_output') return this.addResult(item.call_id, contentOf(item.output));
    if (item.role) return this.addChat(item);
    if (item.type !== 'function_call') return;
    const last = this.messages.at(-1);
    if (last?.role !== 'assistant') this.requireAnswers();
    const call = this.open(item.call_id, item);
    if (last?.role === 'assistant') (last.calls as ModelCall[]).push(call);
    else this.messages.push({ role: 'assistant', text: '', calls: [call] });
  }

  requireAnswers(): void {
    if (this.unanswered.size > 0) throw new Error(`no result follows the call ${[...this.unanswered].join(', ')}`);
  }

  private open(givenId: unknown, called: Fields): ModelCall {
    const call = { id: textOf(givenId), name: checkedName(called.name), arguments: textOf(called.arguments) };
    if (call.id === '' || this.ids.has(call.id)) throw new Error(`the call id "${call.id}" is empty or repeated`);
    if (!isJsonObject(call.arguments)) throw new Error(`the arguments of the call ${call.id} are not a JSON object`);
    this.ids.add(call.id);
    this.unanswered.add(call.id);
    return call;
  }

  private addResult(id: unknown, text: string): void {
    if (!this.unanswered.delete(textOf(id))) throw new Error(`the result for "${textOf(id)}" answers no call`);
    this.messages.push({ role: 'tool', text });
  }
}

function isJsonObject(text: string): boolean {
  try {
    return isRecord(JSON.parse(text));
  } catch {
    return false;
  }
}
