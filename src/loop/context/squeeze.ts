import { clip } from '../../text';
import { cutShown } from './artifacts';
import { startOfLast, totalTokens } from './context';
import { mask } from './mask';
import { describe, retire } from './past';
import { CHARS_PER_TOKEN, sized } from './size';
import type { Context, Item, Past } from './types';
import { foldWrites } from './writes';

/** Cuts one part of a context to about `tokens`. */
type Cut = (context: Context, tokens: number) => Context;

/** Below these a part is of little use, so other parts give way first. */
const USEFUL_RESULT_TOKENS = 250;
const USEFUL_NOTES_TOKENS = 400;

/** Shrinks a context to `room` tokens, giving up the least valuable part first. Goal and plan always stay. */
export function squeeze(context: Context, room: number): Context {
  const stages: ((now: Context) => Context)[] = [
    (now) => mask(now, startOfLast(now, 1)),
    (now) => shrink(now, cutResults, room, Math.max(USEFUL_RESULT_TOKENS, room / 8)),
    (now) => retireAllBut(now, 1, room),
    (now) => shrink(now, cutNotes, room, USEFUL_NOTES_TOKENS),
    (now) => shrink(now, cutResults, room, USEFUL_RESULT_TOKENS),
    // Frees more than is needed now, or every later step would have to fold again.
    (now) => shrink(now, cutSpoken, room, room / 4, room / 4),
    (now) => shrink(now, cutResults, room, 0),
    (now) => shrink(now, cutNotes, room, 0),
    (now) => shrink(retireAllBut(now, 0, room), cutNotes, room, 0),
    (now) => shrink(now, cutSpoken, room, 0),
  ];
  return stages.reduce((now, stage) => (totalTokens(now) > room ? stage(now) : now), context);
}

/** Tries ever deeper cuts, down to `floor`, until the context fits with `spare` tokens over. */
function shrink(context: Context, cut: Cut, room: number, floor: number, spare = 0): Context {
  if (totalTokens(context) <= room) return context;
  for (let tokens = room; tokens > floor; tokens = Math.floor(tokens * 0.7)) {
    const smaller = cut(context, tokens);
    if (totalTokens(smaller) <= room - spare) return smaller;
  }
  return cut(context, Math.floor(floor));
}

function retireAllBut(context: Context, steps: number, room: number): Context {
  const end = startOfLast(context, steps);
  return end > 1 || (end > 0 && context.past) ? retire(context, end, room) : context;
}

const cutResults: Cut = (context, tokens) => ({
  ...context,
  items: context.items.map((item): Item => {
    if (item.kind !== 'result' || item.tokens <= tokens) return item;
    const { text } = item.message;
    const cut = sized({
      role: 'tool',
      text: cutShown(text, item.call, Math.floor((text.length * tokens) / item.tokens)),
    });
    return cut.tokens < item.tokens ? { ...item, ...cut } : item;
  }),
});

const inPast =
  (change: (past: Past, tokens: number) => Partial<Past>): Cut =>
  (context, tokens) =>
    context.past ? { ...context, past: describe({ ...context.past, ...change(context.past, tokens) }) } : context;

const cutNotes = inPast(({ summary, writes }, tokens) => ({
  ...(summary && { summary: { ...summary, text: clip(summary.text, 1 + tokens * CHARS_PER_TOKEN) } }),
  writes: foldWrites(writes, tokens),
  names: [],
}));

/** The first and the latest goal stay whole. Of the rest, long ones are clipped, and then the oldest are only counted. */
const cutSpoken = inPast(({ spoken, unspoken }, tokens) => {
  const goal = spoken.findLastIndex((item) => item.kind === 'goal');
  let left = tokens;
  const kept = spoken.toReversed().flatMap((item, back) => {
    const at = spoken.length - 1 - back;
    if (at === 0 || at === goal) return item;
    if (left <= 0) return [];
    const text = clip(item.message.text, 1 + tokens);
    const shown = text === item.message.text ? item : { ...item, ...sized({ role: 'user', text }) };
    left -= shown.tokens;
    return shown;
  });
  return { spoken: kept.toReversed(), unspoken: unspoken + spoken.length - kept.length };
});
