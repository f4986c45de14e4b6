import { hash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';

/** Of a value's canonical JSON, so the order of keys does not matter. Each character carries six bits. */
export const digestOf = (value: unknown, length: number): string =>
  hash('sha256', typeof value === 'string' ? value : (stringify(value) ?? ''), 'base64url').slice(0, length);

/** Enough where a collision would suppress a call. */
export const CALL_DIGEST = 16;
/** Enough where a collision would only miscount one step of a recent few. */
export const SHORT_DIGEST = 6;
