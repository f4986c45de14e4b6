import { createCipheriv, createDecipheriv, createHash, createHmac, randomBytes } from 'node:crypto';
import { LoopwrightError } from '../errors';

// A sealed message is: version (1 byte), key id (8), check (3), salt (12), nonce (12), ciphertext, tag (16).
const VERSION = 1;
const LABEL_END = 9;
const HEADER_END = 12;
const SALT_END = 24;
const NONCE_END = 36;
const TAG_LENGTH = 16;

/** The message is sound as far as can be told, and this process cannot read it. */
export class MissingKeyError extends Error {
  override readonly name = 'MissingKeyError';
}

export class TamperedError extends Error {
  override readonly name = 'TamperedError';
}

/** AES-256-GCM. The first key seals and every key opens. A message opens only with the `place` it was sealed for. */
export interface Keyring {
  readonly isEmpty: boolean;
  seal(plain: Uint8Array, place: string): Buffer;
  open(sealed: Uint8Array, place: string): Buffer;
}

const hmac = (key: Uint8Array, data: Uint8Array | string): Buffer => createHmac('sha256', key).update(data).digest();

/** The check tells a key that we lack from a header that was damaged. */
const withCheck = (label: Uint8Array): Buffer =>
  Buffer.concat([label, createHash('sha256').update(label).digest()], HEADER_END);

/** A key's id comes from the key, so two keys can never be given the same one by mistake. */
const headerOf = (key: Buffer): Buffer =>
  withCheck(Buffer.concat([Buffer.of(VERSION), hmac(key, 'loopwright key id')], LABEL_END));

/** Takes base64 keys: a list, or text with commas or white space between them. */
export function keyring(setting: string | readonly string[] = []): Keyring {
  const texts = typeof setting === 'string' ? setting.split(/[\s,]+/).filter(Boolean) : setting;
  // Empty text is most often a secret that failed to arrive, and must not turn encryption off unnoticed.
  if (typeof setting === 'string' && texts.length === 0) {
    throw new LoopwrightError(
      'invalid_setup',
      'LOOPWRIGHT_ENCRYPTION_KEYS or encryptionKeys is set but empty. Give it a key, or unset it.',
    );
  }
  const keys = texts.map(parseKey).map((key) => ({ key, header: headerOf(key) }));
  return {
    isEmpty: keys.length === 0,
    seal(plain, place) {
      if (!keys[0]) throw new MissingKeyError('There is no encryption key. Set LOOPWRIGHT_ENCRYPTION_KEYS.');
      const start = Buffer.concat([keys[0].header, randomBytes(NONCE_END - HEADER_END)]);
      const cipher = createCipheriv('aes-256-gcm', ...secrets(keys[0].key, start)).setAAD(Buffer.from(place));
      return Buffer.concat([start, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
    },
    open(sealed, place) {
      const header = Buffer.from(sealed.subarray(0, HEADER_END));
      const key = keys.find((known) => known.header.equals(header))?.key;
      if (!key) throw unknownHeader(header);
      try {
        const decipher = createDecipheriv('aes-256-gcm', ...secrets(key, sealed), { authTagLength: TAG_LENGTH });
        decipher.setAAD(Buffer.from(place)).setAuthTag(sealed.subarray(-TAG_LENGTH));
        return Buffer.concat([decipher.update(sealed.subarray(NONCE_END, -TAG_LENGTH)), decipher.final()]);
      } catch {
        throw new TamperedError('The encrypted data was altered or moved');
      }
    },
  };
}

/** Each message has a key of its own: random nonces under one key are safe for only 2^32 messages. */
const secrets = (key: Buffer, message: Uint8Array): [key: Buffer, nonce: Uint8Array] => [
  hmac(key, message.subarray(0, SALT_END)),
  message.subarray(SALT_END, NONCE_END),
];

function unknownHeader(header: Buffer): Error {
  if (!withCheck(header.subarray(0, LABEL_END)).equals(header)) {
    return new TamperedError('The encrypted data was altered');
  }
  if (header[0] !== VERSION)
    return new MissingKeyError(`The data has encryption format ${header[0]}. Upgrade Loopwright.`);
  const id = header.toString('hex', 1, LABEL_END);
  return new MissingKeyError(
    `The data is encrypted with key ${id}, which this process lacks. Add that key to LOOPWRIGHT_ENCRYPTION_KEYS.`,
  );
}

function parseKey(text: string, index: number): Buffer {
  if (typeof text === 'string' && /^[\w+/-]{43}=?$/.test(text.trim())) return Buffer.from(text.trim(), 'base64');
  throw new LoopwrightError(
    'invalid_setup',
    `Encryption key ${index + 1} is not 32 bytes in base64. Make one with "openssl rand -base64 32", ` +
      'and put commas between the keys in LOOPWRIGHT_ENCRYPTION_KEYS.',
  );
}
