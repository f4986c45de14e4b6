// Reads recorded runs: JSON files with `messages` in the Chat format, and optionally `tools` and `success`.
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { z } from 'zod';
import type { AssistantMessage, Message, ToolSpec } from '../../src/models/model';

export interface Recording {
  name: string;
  /** The source's verdict on the task, where it has one. */
  success?: boolean;
  instructions: string;
  /** Those that the recording defines, and those that it only calls. */
  tools: ToolSpec[];
  messages: Message[];
}

const content = z
  .union([z.string(), z.array(z.object({ text: z.string().default('') }))])
  .nullish()
  .transform((value) => (Array.isArray(value) ? value.map((part) => part.text).join('') : (value ?? '')));

const toolCall = z.object({
  id: z.string().nullish(),
  function: z.object({ name: z.string(), arguments: z.union([z.string(), z.looseObject({})]).nullish() }),
});

const tool = z.object({
  name: z.string(),
  description: z.string().default(''),
  parameters: z.looseObject({}).default({ type: 'object' }),
});

const file = z.object({
  success: z.boolean().nullish(),
  tools: z.array(z.union([z.object({ function: tool }).transform((entry) => entry.function), tool])).nullish(),
  messages: z.array(
    z.object({
      role: z.enum(['system', 'developer', 'user', 'assistant', 'tool']),
      content,
      tool_calls: z.array(toolCall).nullish(),
    }),
  ),
});

export function readRecordings(folder: string): { recordings: Recording[]; unreadable: string[] } {
  const recordings: Recording[] = [];
  const unreadable: string[] = [];
  for (const name of readdirSync(folder).sort()) {
    if (!name.endsWith('.json')) continue;
    try {
      recordings.push(readRecording(join(folder, name)));
    } catch (error) {
      const [issue] = error instanceof z.ZodError ? error.issues : [];
      unreadable.push(
        `${name}: ${issue ? `${z.core.toDotPath(issue.path)}: ${issue.message}` : (error as Error).message}`,
      );
    }
  }
  return { recordings, unreadable };
}

export function readRecording(path: string): Recording {
  const parsed = file.parse(JSON.parse(new TextDecoder().decode(readFileSync(path))));
  const system: string[] = [];
  const messages: Message[] = [];
  for (const { role, content: text, tool_calls: calls } of parsed.messages) {
    if (role === 'system' || role === 'developer') system.push(text);
    else if (role !== 'assistant') messages.push({ role, text });
    else if (text.trim() || calls?.length) messages.push({ role, text, calls: (calls ?? []).map(toCall) });
  }
  const replies = messages.filter((message) => message.role === 'assistant');
  if (replies.length === 0) throw new Error('it has no reply from a model');
  return {
    name: basename(path, '.json'),
    success: parsed.success ?? undefined,
    instructions: system.join('\n\n'),
    tools: withCalledTools(parsed.tools ?? [], replies),
    messages,
  };
}

const toCall = ({ id, function: { name, arguments: given } }: z.output<typeof toolCall>) => ({
  id: id ?? '',
  name: name.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed',
  arguments: typeof given === 'string' ? given : JSON.stringify(given ?? {}),
});

function withCalledTools(defined: ToolSpec[], replies: AssistantMessage[]): ToolSpec[] {
  const called = new Set(replies.flatMap((reply) => reply.calls.map((call) => call.name)));
  for (const { name } of defined) called.delete(name);
  return [
    ...defined,
    ...[...called].map((name) => ({ name, description: name, parameters: { type: 'object' as const } })),
  ];
}
