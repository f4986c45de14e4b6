import type { PayloadCodec } from '@temporalio/common';
import { DamagedObjectError, UnreadableObjectError } from '../store/objects';
import type { Store } from '../store/store';
import { type Keyring, MissingKeyError } from './keyring';
import { chain, encodingOf, packPayload, payloadOf, unpackPayload } from './payloads';

const ENCRYPTED = Buffer.from('\0LWE');
const ENCODED = Buffer.from('\0LWC');
const PLAIN = 'binary/plain';

const after = (prefix: Buffer, bytes: Uint8Array): Uint8Array | undefined =>
  prefix.equals(bytes.subarray(0, prefix.length)) ? bytes.subarray(prefix.length) : undefined;

/**
 * Passes objects through the user's codecs and then encrypts them, bound to their run and name.
 * With neither it still knows such objects, so that a worker that cannot read one does not call it damaged.
 */
export function encryptStore(store: Store, keys: Keyring, codecs: readonly PayloadCodec[] = []): Store {
  const codec = chain(codecs);
  return {
    confidential: !keys.isEmpty || codecs.length > 0 || store.confidential,
    async put(run, name, bytes, options) {
      if (codecs.length > 0) bytes = await encode(codec, bytes);
      if (!keys.isEmpty) bytes = Buffer.concat([ENCRYPTED, keys.seal(bytes, `${run}/${name}`)]);
      await store.put(run, name, bytes, options);
    },
    async get(run, name) {
      const bytes = await store.get(run, name);
      return bytes && decode(codec, decrypt(keys, bytes, `${run}/${name}`), `${run}/${name}`);
    },
    id: () => store.id(),
    runs: () => store.runs(),
    names: (run) => store.names(run),
    delete: (run) => store.delete(run),
    close: () => store.close(),
  };
}

async function encode(codec: PayloadCodec, bytes: Uint8Array): Promise<Uint8Array> {
  const [payload = {}] = await codec.encode([payloadOf(PLAIN, bytes)]);
  return Buffer.concat([ENCODED, packPayload(payload)]);
}

function decrypt(keys: Keyring, bytes: Uint8Array, place: string): Uint8Array {
  const sealed = after(ENCRYPTED, bytes);
  return sealed ? reading(place, () => keys.open(sealed, place)) : bytes;
}

async function decode(codec: PayloadCodec, bytes: Uint8Array, place: string): Promise<Uint8Array> {
  const packed = after(ENCODED, bytes);
  if (!packed) return bytes;
  const [payload = {}] = await codec.decode([reading(place, () => unpackPayload(packed))]);
  if (encodingOf(payload) === PLAIN) return payload.data ?? Buffer.of();
  throw new UnreadableObjectError(
    `Object ${place} needs a payload codec that this process lacks. Add it to dataConverter.`,
  );
}

function reading<T>(place: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (error instanceof MissingKeyError) throw new UnreadableObjectError(`Cannot read ${place}. ${error.message}`);
    throw new DamagedObjectError(`Object ${place} was altered. Restore it from a backup, or start a new run.`);
  }
}
