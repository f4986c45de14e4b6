// Text from users, models and tools reaches a terminal only through this file.
import { styleText } from 'node:util';

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Spells out what a terminal would obey. Line ends and tabs stay. */
export const asText = (text: string): string =>
  text.replace(/\r\n/g, '\n').replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, escaped);

/** The same on one line, so that it cannot pass for a line of ours. */
export const asLine = (text: string): string => asText(text).replace(/[\n\t]+/g, ' ');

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

/** A word that a POSIX shell takes as it is, for commands that people will paste. */
export const shellWord = (text: string): string =>
  /^[\w./:@-]+$/.test(text) ? text : `'${asLine(text).replaceAll("'", `'\\''`)}'`;
