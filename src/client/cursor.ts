import { LoopwrightError } from '../errors';

export const writeCursor = (value: unknown[]): string => Buffer.from(JSON.stringify(value)).toString('base64url');

export const badCursor = (): LoopwrightError =>
  new LoopwrightError(
    'invalid_input',
    'The cursor is not one that this call gave, or is past the retention of the namespace. Start again without it.',
  );

/** Cursors come back from anywhere, so their shape is checked. */
export function readCursor<T extends unknown[]>(cursor: string, isSound: (value: unknown[]) => boolean): T {
  let value: unknown;
  try {
    value = JSON.parse(Buffer.from(cursor, 'base64url').toString());
  } catch {
    throw badCursor();
  }
  if (Array.isArray(value) && isSound(value)) return value as T;
  throw badCursor();
}

export function requireCount(name: string, value: number | undefined, least: number, most = Infinity): void {
  if (value === undefined || (Number.isSafeInteger(value) && value >= least && value <= most)) return;
  const range = most === Infinity ? `of ${least} or more` : `from ${least} to ${most}`;
  throw new LoopwrightError('invalid_input', `${name} must be a whole number ${range}.`);
}
