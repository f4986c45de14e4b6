// Decides what a reply is by its content, whatever the provider's finish reason said.
import type { ReadyAgent } from '../agents/catalog';
import { MAX, nestsTooDeep } from '../loop/limits';
import type { Reply } from '../loop/tasks';
import { maskedLine } from '../mask';
import type { AssistantMessage, ModelFault, ModelReply } from '../models/model';
import { parseInput } from '../models/schema';
import { clip, isRecord } from '../text';
import { jsonOf } from './json';
import { knownIn } from './known';
import { type Planning, planCalls } from './plan-calls';

interface Read {
  reply: Reply;
  /** What goes into the transcript. Calls that will get no result must stay out of it. */
  kept?: AssistantMessage;
  text?: string;
}

const TEXT_CHARS = 120;
/** People are shown what the model said beside a call that comes to them. */
const REASON_CHARS = 600;

export async function readReply(planning: Planning, reply: ModelReply | ModelFault): Promise<Read> {
  if (reply.kind === 'fault') return unusable(`Your tool call was refused: ${reply.message}`);
  const { message, finish } = reply;
  if (finish === 'refused') {
    return { reply: { kind: 'refused', message: `The model refused. ${clip(message.text, 1000)}`.trim() } };
  }
  if (finish === 'cut')
    return unusable(
      'Your reply was cut off, and nothing in it was run: be briefer, or work in smaller parts.',
      message,
    );
  if (message.calls.length > MAX.callsInReply) {
    return unusable(`A reply may make ${MAX.callsInReply} calls, so none was run: make fewer at a time.`, message);
  }
  if (message.calls.length > 0) {
    const calls = await planCalls(planning, message.calls);
    const text = maskedLine(
      message.text,
      calls.some((call) => call.gated || call.repeat || call.kind === 'report') ? REASON_CHARS : TEXT_CHARS,
      knownIn(planning.host, planning.agent, planning.transcript),
    );
    return { reply: { kind: 'calls', calls }, kept: message, text: text || undefined };
  }
  if (!message.text.trim()) return unusable('Your reply was empty: answer, or call a tool.');
  return { reply: await readAnswer(planning.agent, message.text), kept: message };
}

function unusable(why: string, message?: AssistantMessage): Read {
  const text = message?.text.trim();
  return {
    reply: { kind: 'unusable', why },
    kept: text ? { role: 'assistant', text: clip(text, 2000), calls: [] } : undefined,
  };
}

async function readAnswer({ definition, output }: ReadyAgent, text: string): Promise<Reply> {
  if (Buffer.byteLength(text) > MAX.payloadBytes) {
    return { kind: 'unusable', why: `An answer may take ${MAX.payloadBytes} bytes: be briefer.` };
  }
  if (!definition.output || !output) return { kind: 'answer', output: text };
  const miss = (problem: string): Reply => ({
    kind: 'unusable',
    why: `Your answer does not fit the output schema: ${problem} Reply with only JSON that fits ${clip(JSON.stringify(output.json), 4000)}`,
  });
  const json = parseJson(text.trim().replace(/^```\w*\s([\s\S]*)```$/, '$1'));
  if (!json) return miss('it is not JSON.');
  const value = output.wrapped && isRecord(json.value) && 'value' in json.value ? json.value.value : json.value;
  const parsed = await parseInput(definition.output, value);
  if (!parsed.ok) return miss(parsed.error);
  const answer = jsonOf(parsed.value ?? null);
  return Buffer.byteLength(answer) > MAX.payloadBytes
    ? miss('it is too large.')
    : { kind: 'answer', output: JSON.parse(answer) };
}

function parseJson(text: string): { value: unknown } | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return nestsTooDeep(value) ? undefined : { value };
  } catch {
    return undefined;
  }
}
