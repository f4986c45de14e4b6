import { callId } from '../entries';
import { sized } from './size';
import type { Context, Past, Spoken, Write, WriteRecord } from './types';

const LISTED_WRITES = 40;

type Facts = Omit<Past, 'message' | 'tokens'>;

const NO_PAST: Facts = { spoken: [], unspoken: 0, writes: { listed: [], folded: [] }, names: [], through: 0 };

/** Moves the items before `end` into the past, which keeps what may never be dropped. */
export function retire(context: Context, end: number, summaryText?: string): Context & { past: Past } {
  const before = context.past ?? NO_PAST;
  const old = context.items.slice(0, end);
  const results = old.filter((item) => item.kind === 'result');
  const plan = old.findLast((item) => item.kind === 'plan')?.text ?? before.plan;
  const through = results.at(-1)?.call ?? before.through;
  const listed = [...before.writes.listed, ...results.flatMap((item) => item.write ?? [])];
  const past = describe({
    ...before,
    spoken: [...before.spoken, ...old.filter((item): item is Spoken => item.kind === 'goal' || item.kind === 'person')],
    ...(summaryText && { summary: { version: (before.summary?.version ?? 0) + 1, text: summaryText } }),
    ...(plan !== undefined && { plan }),
    writes: foldWrites({ ...before.writes, listed }, LISTED_WRITES),
    through,
  });
  return {
    past,
    items: context.items.slice(end),
    masked: Math.max(0, context.masked - end),
    hiddenThrough: Math.max(context.hiddenThrough, through),
  };
}

/** Lists the last `keep` writes and every unknown one, and counts the rest. */
export function foldWrites(record: WriteRecord, keep: number): WriteRecord {
  const folded = record.folded.map((group) => ({ ...group }));
  const listed: Write[] = [];
  for (const [at, write] of record.listed.entries()) {
    const { tool, outcome } = write;
    if (outcome === 'unknown' || at >= record.listed.length - keep) {
      listed.push(write);
      continue;
    }
    const group = folded.find((other) => other.tool === tool && other.outcome === outcome);
    if (group) group.count++;
    else folded.push({ tool, outcome, count: 1 });
  }
  return { listed, folded };
}

export function describe(facts: Facts): Past {
  const { summary, plan, writes, names, through, unspoken } = facts;
  const record = [
    ...writes.folded.map(({ tool, outcome, count }) => `${count} earlier ${tool}: ${outcome}`),
    ...writes.listed.map(({ call, tool, input, outcome }) => `${callId(call)} ${tool} ${input}: ${outcome}`),
  ];
  const text = [
    `[Earlier steps are hidden.${through > 0 ? ` Their results are artifacts ${callId(1)} to ${callId(through)}.` : ''}]`,
    unspoken > 0 && `${unspoken} earlier messages from people no longer fit.`,
    summary && `Your summary (version ${summary.version}):\n${summary.text}`,
    plan && `Your plan:\n${plan}`,
    record.length > 0 && `Writes:\n${record.join('\n')}`,
    names.length > 0 && `Names seen: ${names.join(' ')}`,
  ];
  return { ...facts, ...sized({ role: 'user', text: text.filter(Boolean).join('\n\n') }) };
}
