import { randomBytes } from 'node:crypto';
import { gunzipSync, gzipSync } from 'node:zlib';
import type { PayloadCodec } from '@temporalio/common';
import { encodingOf, packPayload, payloadOf, unpackPayload } from '../../src/encryption/payloads';

export const newKey = () => randomBytes(32).toString('base64');

/** A codec such as a user might bring. */
export const gzipCodec: PayloadCodec = {
  encode: async (payloads) => payloads.map((payload) => payloadOf('binary/gzip', gzipSync(packPayload(payload)))),
  decode: async (payloads) =>
    payloads.map((payload) =>
      encodingOf(payload) === 'binary/gzip' ? unpackPayload(gunzipSync(payload.data!)) : payload,
    ),
};
