import { clip } from '../../text';
import { cutMiddle } from './artifacts';
import { startOfLast, totalTokens } from './context';
import { mask } from './mask';
import { describe, foldWrites, retire } from './past';
import { sized } from './size';
import type { Context, Item, Past } from './types';

/** Shrinks a context to `room` tokens, giving up the least valuable part first. The goal always stays. */
export function squeeze(context: Context, room: number): Context {
  const stages = [
    (now: Context) => mask(now, startOfLast(now, 1)),
    (now: Context) => halving(now, room, 1000, cutResults),
    (now: Context) => retireAllBut(now, 1),
    (now: Context) => halving(now, room, 200, trimPast),
    (now: Context) => halving(now, room, 0, cutResults),
    (now: Context) => halving(now, room, 0, trimPast),
    (now: Context) => halving(retireAllBut(now, 0), room, 0, trimPast),
  ];
  const squeezed = stages.reduce((now, stage) => (totalTokens(now) > room ? stage(now) : now), context);
  return totalTokens(squeezed) < totalTokens(context) ? squeezed : context;
}

/** Tries ever smaller sizes, down to `floor`, until one fits. */
function halving(context: Context, room: number, floor: number, cut: (context: Context, chars: number) => Context) {
  for (let chars = room * 2; chars > floor; chars = Math.floor(chars / 2)) {
    const smaller = cut(context, chars);
    if (totalTokens(smaller) <= room) return smaller;
  }
  return cut(context, floor);
}

function retireAllBut(context: Context, steps: number): Context {
  const end = startOfLast(context, steps);
  return context.items.slice(0, end).some((item) => item.kind !== 'goal') ? retire(context, end) : context;
}

function cutResults(context: Context, chars: number): Context {
  const items = context.items.map((item): Item => {
    if (item.kind !== 'result') return item;
    const cut = sized({ role: 'tool', text: cutMiddle(item.message.text, item.call, chars) });
    return cut.tokens < item.tokens ? { ...item, ...cut } : item;
  });
  return { ...context, items };
}

const CHARS_PER_LINE = 50;

function trimPast(context: Context, chars: number): Context {
  const { past } = context;
  if (!past) return context;
  const lines = Math.floor(chars / CHARS_PER_LINE);
  const trimmed = describe({
    ...past,
    ...foldSpoken(past, chars, lines),
    ...(past.summary && { summary: { ...past.summary, text: clip(past.summary.text, Math.max(1, chars * 4)) } }),
    writes: foldWrites(past.writes, lines),
    names: [],
  });
  return { ...context, past: trimmed };
}

/** The first and the latest goal stay whole; of the rest, the latest `count` stay, clipped. */
function foldSpoken({ spoken, unspoken }: Past, chars: number, count: number): Pick<Past, 'spoken' | 'unspoken'> {
  const goal = spoken.findLastIndex((item) => item.kind === 'goal');
  const kept = spoken.flatMap((item, at) => {
    if (at === 0 || at === goal) return item;
    if (at < spoken.length - count) return [];
    return { ...item, ...sized({ role: 'user', text: clip(item.message.text, chars) }) };
  });
  return { spoken: kept, unspoken: unspoken + spoken.length - kept.length };
}
