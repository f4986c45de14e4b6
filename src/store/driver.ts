// What the built-in drivers share.
import { randomBytes } from 'node:crypto';
import { FORMAT } from '../contract';
import { oneLine } from '../text';

export interface DriverOptions {
  /** Whether to set up a store where there is none. Default: true. */
  create?: boolean;
}

/** Short, since every activity's input in history names its run's store. */
export const newStoreId = (): string => randomBytes(6).toString('hex');

export const isKey = (text: string): boolean => /^[A-Za-z0-9-]{1,200}$/.test(text);

export function checkKey(text: string): string {
  if (typeof text === 'string' && isKey(text)) return text;
  throw new Error(`"${oneLine(String(text), 80)}" is not a store key: use 1 to 200 letters, digits and "-".`);
}

export function checkFormat(format: number): void {
  if (format > FORMAT) throw new Error(`The store has format ${format}. Upgrade Loopwright to use it.`);
}

/** Runs `attempt` once for all callers, and again after it has failed. */
export function untilResolved<T>(attempt: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () =>
    (result ??= attempt().catch((error: unknown) => {
      result = undefined;
      throw error;
    }));
}
