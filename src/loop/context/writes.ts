import { clip } from '../../text';
import { callId } from '../entries';
import { shortenArguments } from './arguments';
import { roughTokens } from './size';
import type { Write, WriteRecord } from './types';

const INPUT_CHARS = 400;

export const briefInput = (json: string): string =>
  clip(
    shortenArguments(json || '{}', Infinity, () => ''),
    INPUT_CHARS,
  );

/** Lists every unknown write and the latest others that fit in `tokens`, and counts the rest. */
export function foldWrites(record: WriteRecord, tokens: number): WriteRecord {
  const folded = record.folded.map((group) => ({ ...group }));
  const listed: Write[] = [];
  let left = tokens;
  for (const write of record.listed.toReversed()) {
    const { tool, outcome } = write;
    left -= roughTokens(describeWrite(write));
    if (left >= 0 || outcome === 'unknown') {
      listed.push(write);
      continue;
    }
    const group = folded.find((other) => other.tool === tool && other.outcome === outcome);
    if (group) group.count++;
    else folded.push({ tool, outcome, count: 1 });
  }
  return { listed: listed.toReversed(), folded };
}

export const describeWrites = ({ folded, listed }: WriteRecord): string =>
  [
    ...folded.map(({ tool, outcome, count }) => `${count} earlier ${tool}: ${outcome}`),
    ...listed.map(describeWrite),
  ].join('\n');

const describeWrite = ({ call, tool, input, outcome }: Write): string => `${callId(call)} ${tool} ${input}: ${outcome}`;
