import type { Payload, PayloadCodec } from '@temporalio/common';
import { temporal } from '@temporalio/proto';

export const packPayload = (payload: Payload): Uint8Array => temporal.api.common.v1.Payload.encode(payload).finish();
export const unpackPayload = (bytes: Uint8Array): Payload => temporal.api.common.v1.Payload.decode(bytes);

export const payloadOf = (encoding: string, data: Uint8Array): Payload => ({
  metadata: { encoding: Buffer.from(encoding) },
  data,
});
export const encodingOf = (payload: Payload): string => Buffer.from(payload.metadata?.encoding ?? []).toString();

/** Temporal's order: codecs encode from first to last, and decode from last to first. */
export function chain(codecs: readonly PayloadCodec[]): PayloadCodec {
  return {
    encode: (payloads) =>
      codecs.reduce((done, codec) => done.then((next) => codec.encode(next)), Promise.resolve(payloads)),
    decode: (payloads) =>
      codecs.reduceRight((done, codec) => done.then((next) => codec.decode(next)), Promise.resolve(payloads)),
  };
}
