// Text from users, models and tools reaches a terminal only through this file.
import { styleText } from 'node:util';
import { asText } from '../text';

export { asLine, asText, shellWord } from '../text';

/** JSON that parses to the same value, and that a terminal shows as it is. */
export const asJson = (value: unknown, indent?: number): string => asText(JSON.stringify(value, null, indent));

export type Tone = 'green' | 'yellow' | 'red' | 'cyan' | 'dim' | 'bold';

export const paint = (tone: Tone | undefined, text: string): string =>
  tone && text && process.stdout.isTTY && process.stderr.isTTY && process.stdout.hasColors()
    ? styleText(tone, text)
    : text;

const TONES: Record<string, Tone> = {
  ok: 'green',
  running: 'cyan',
  waiting: 'yellow',
  incomplete: 'yellow',
  failed: 'red',
  unknown: 'red',
  cancelled: 'dim',
  terminated: 'red',
};

/** The colour of a run's status or a write's outcome. */
export const toneOf = (status: string): Tone | undefined => TONES[status];
