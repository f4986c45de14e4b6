import { clip } from '../../text';
import { callId } from '../entries';
import { shortenArguments } from './arguments';
import { roughTokens } from './size';
import type { Write, WriteRecord } from './types';

const INPUT_CHARS = 240;

export const briefInput = (json: string): string =>
  clip(
    shortenArguments(json || '{}', Infinity, () => ''),
    INPUT_CHARS,
  );

/** Lists every unknown write and as many others as fit in `tokens`, and counts the rest. */
export function foldWrites(record: WriteRecord, tokens: number): WriteRecord {
  const folded = record.folded.map((group) => ({ ...group }));
  const listed = new Set<Write>();
  let left = tokens;
  for (const write of byWorth(record.listed)) {
    const { tool, outcome } = write;
    left -= roughTokens(describeWrite(write));
    if (left >= 0 || outcome === 'unknown') {
      listed.add(write);
      continue;
    }
    const group = folded.find((other) => other.tool === tool && other.outcome === outcome);
    if (group) group.count++;
    else folded.push({ tool, outcome, count: 1 });
  }
  return { listed: record.listed.filter((write) => listed.has(write)), folded };
}

/** The latest of each tool, then the one before, and so on: hundreds of edits must not crowd out one payment. */
function byWorth(writes: readonly Write[]): Write[] {
  const counts = new Map<string, number>();
  const ranked = writes.toReversed().map((write) => {
    const rank = counts.get(write.tool) ?? 0;
    counts.set(write.tool, rank + 1);
    return { write, rank };
  });
  return ranked.toSorted((a, b) => a.rank - b.rank).map(({ write }) => write);
}

export const describeWrites = ({ folded, listed }: WriteRecord): string =>
  [
    ...folded.map(({ tool, outcome, count }) => `${count} earlier ${tool}: ${outcome}`),
    ...listed.map(describeWrite),
  ].join('\n');

const describeWrite = ({ call, tool, input, outcome }: Write): string => `${callId(call)} ${tool} ${input}: ${outcome}`;
