import type { ContextSize } from '../../contract';
import type { Message } from '../../models/model';
import { sized, sumTokens } from './size';
import type { Context, Entry, Item, Policy, ResultEntry, Write } from './types';
import { briefInput } from './writes';

/** A summary is due well before the window is full, so that asking for it still fits. */
const SHARE_OF_ROOM = 0.6;

export const emptyContext = (): Context => ({ items: [], masked: 0, hiddenThrough: 0, names: [] });

export function append(context: Context, entries: readonly Entry[]): Context {
  const items = [...context.items];
  for (const entry of entries) items.push(toItem(entry, items));
  return { ...context, items };
}

export function render({ past, items }: Context): Message[] {
  const messages: Message[] = past ? [...past.spoken.map((item) => item.message), past.message] : [];
  for (const { message } of items) if (message) messages.push(message);
  return messages;
}

const PART = {
  goal: 'messages',
  person: 'messages',
  notice: 'messages',
  plan: 'summary',
  reply: 'replies',
  result: 'results',
} as const;

export function measure({ past, items }: Context): Omit<ContextSize, 'prefix'> {
  const size = { summary: past?.tokens ?? 0, messages: sumTokens(past?.spoken ?? []), replies: 0, results: 0 };
  for (const item of items) size[PART[item.kind]] += item.tokens;
  return size;
}

export const totalTokens = ({ past, items }: Context): number =>
  sumTokens(items) + (past ? past.tokens + sumTokens(past.spoken) : 0);

export const thresholdOf = ({ threshold, room = Infinity }: Policy): number =>
  Math.min(threshold, room * SHARE_OF_ROOM);

/** The highest call number whose result is masked or summarised. */
export const hiddenThrough = (context: Context): number => context.hiddenThrough;

/** Where the last `steps` steps begin. Cutting there never parts a call from its result. */
export function startOfLast({ items }: Context, steps: number): number {
  let at = items.length;
  for (let found = 0; found < steps && at > 0;) if (items[--at]?.kind === 'reply') found++;
  return at;
}

function toItem(entry: Entry, before: readonly Item[]): Item {
  switch (entry.kind) {
    case 'plan':
      return { kind: 'plan', text: entry.text, tokens: 0 };
    case 'reply':
      return { kind: 'reply', ...sized(entry.message) };
    case 'result':
      return {
        kind: 'result',
        call: entry.call,
        ...sized({ role: 'tool', text: entry.text }),
        ...(entry.write && { write: toWrite(entry, entry.write, before) }),
      };
    default:
      return { kind: entry.kind, ...sized({ role: 'user', text: entry.text }) };
  }
}

function toWrite({ call }: ResultEntry, outcome: Write['outcome'], before: readonly Item[]): Write {
  const at = before.findLastIndex((item) => item.kind === 'reply');
  const reply = before[at];
  const position = before.slice(at + 1).filter((item) => item.kind === 'result').length;
  const made = reply?.kind === 'reply' ? reply.message.calls[position] : undefined;
  return { call, outcome, tool: made?.name ?? 'write', input: briefInput(made?.arguments ?? '') };
}
