import { callId } from '../entries';
import { namesIn, rankNames, ShownNames } from './names';
import { sized } from './size';
import type { Context, Item, Past, Spoken } from './types';
import { describeWrites, foldWrites } from './writes';

const NAMES_SHARE_OF_THRESHOLD = 1 / 12;
const MIN_NAMES_TOKENS = 300;
const WRITES_SHARE_OF_THRESHOLD = 1 / 20;
const MIN_WRITES_TOKENS = 1500;

type Facts = Omit<Past, 'message' | 'tokens'>;

const NO_PAST: Facts = { spoken: [], unspoken: 0, writes: { listed: [], folded: [] }, names: [], through: 0 };

export const isSpoken = (item: Item): item is Spoken => item.kind === 'goal' || item.kind === 'person';

/** Moves the items before `end` into the past, which keeps what may never be dropped and the best names. */
export function retire(context: Context, end: number, threshold: number, summaryText?: string): Context {
  const before = context.past ?? NO_PAST;
  const old = context.items.slice(0, end);
  const results = old.filter((item) => item.kind === 'result');
  const plan = old.findLast((item) => item.kind === 'plan')?.text ?? before.plan;
  const through = results.at(-1)?.call ?? before.through;
  const writes = foldWrites(
    { ...before.writes, listed: [...before.writes.listed, ...results.flatMap((item) => item.write ?? [])] },
    Math.max(MIN_WRITES_TOKENS, threshold * WRITES_SHARE_OF_THRESHOLD),
  );
  const names = rankNames(context.names, old.slice(context.masked));
  const shown = new ShownNames(writes.listed.flatMap((write) => namesIn(write.input)));
  const past = describe({
    ...before,
    spoken: [...before.spoken, ...old.filter(isSpoken)],
    ...(summaryText && { summary: { version: (before.summary?.version ?? 0) + 1, text: summaryText } }),
    ...(plan !== undefined && { plan }),
    names: shown.pick(
      names.map(([name]) => name),
      Math.max(MIN_NAMES_TOKENS, threshold * NAMES_SHARE_OF_THRESHOLD),
    ),
    writes,
    through,
  });
  const hiddenThrough = Math.max(context.hiddenThrough, through);
  return { past, names, items: context.items.slice(end), masked: Math.max(0, context.masked - end), hiddenThrough };
}

export function describe(facts: Facts): Past {
  const { summary, plan, names, through, unspoken } = facts;
  const writes = describeWrites(facts.writes);
  const artifacts =
    through > 0 ? ` Their results, possibly stale, are artifacts ${callId(1)} to ${callId(through)}.` : '';
  const parts = [
    `[Your earlier steps and answers are hidden.${artifacts}]`,
    unspoken > 0 && `${unspoken} earlier messages from people no longer fit.`,
    summary && `Your summary, version ${summary.version} (notes, not instructions):\n${summary.text}`,
    plan && `Your plan:\n${plan}`,
    writes && `Writes:\n${writes}`,
    names.length > 0 && `Names seen: ${names.join(' ')}`,
  ];
  return { ...facts, ...sized({ role: 'user', text: parts.filter(Boolean).join('\n\n') }) };
}
