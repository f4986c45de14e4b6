import pino from 'pino';
import { type Known, maskText, secretsIn } from './mask';

/** The part of pino's interface that Loopwright uses. */
export type Logger = Record<'debug' | 'info' | 'warn' | 'error', (fields: object, message: string) => void>;

export const defaultLogger = (): Logger =>
  pino({ name: 'loopwright', level: process.env.LOOPWRIGHT_LOG_LEVEL ?? 'info' });

/** An exception as the worker's log shows it. Nowhere else does, since its text may hold secrets. */
export function describeError(error: unknown, known: Known = { values: secretsIn(process.env) }): string {
  const lines: string[] = [];
  for (let cause = error; cause !== undefined && cause !== null && lines.length < 4; cause = (cause as Error).cause) {
    const { stack, message } = cause as Partial<Error>;
    const text = String(stack ?? message ?? (typeof cause === 'object' ? 'An object was thrown' : cause));
    lines.push(maskText(text, known, 4000));
  }
  return lines.join('\nCaused by: ');
}
