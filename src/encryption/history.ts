import type { DataConverter, FailureConverter, PayloadCodec } from '@temporalio/common';
import { defaultPayloadConverter } from '@temporalio/common';
import { LoopwrightError } from '../errors';
import type { Keyring } from './keyring';
import { encodingOf, packPayload, payloadOf, unpackPayload } from './payloads';

const ENCODING = 'binary/loopwright';
const PLACE = 'history';

export const failureConverterPath = (): string => require.resolve('./failure-converter');

/** Adds encryption to a data converter, after its own codecs, so that they still see what they can compress. */
export function encryptHistory(own: DataConverter, keys: Keyring): DataConverter {
  const payloadCodecs = [...(own.payloadCodecs ?? []), encryptionCodec(keys)];
  if (keys.isEmpty) return { ...own, payloadCodecs };
  if (own.failureConverterPath) checkHidesMessages(own.failureConverterPath);
  return { ...own, payloadCodecs, failureConverterPath: own.failureConverterPath ?? failureConverterPath() };
}

/**
 * Plain payloads pass, so runs begun before encryption was turned on carry on.
 * With no keys it changes nothing, and names the key when it meets an encrypted payload.
 */
function encryptionCodec(keys: Keyring): PayloadCodec {
  return {
    encode: async (payloads) =>
      keys.isEmpty ? payloads : payloads.map((payload) => payloadOf(ENCODING, keys.seal(packPayload(payload), PLACE))),
    decode: async (payloads) =>
      payloads.map((payload) =>
        encodingOf(payload) === ENCODING ? unpackPayload(keys.open(payload.data ?? Buffer.of(), PLACE)) : payload,
      ),
  };
}

function checkHidesMessages(path: string): void {
  const { failureConverter } = require(path) as { failureConverter?: FailureConverter };
  const probe = 'a private message';
  const failure = failureConverter?.errorToFailure(new Error(probe), defaultPayloadConverter);
  if (`${failure?.message} ${failure?.stackTrace}`.includes(probe)) {
    throw new LoopwrightError(
      'invalid_setup',
      `The failure converter in ${path} would leave error messages unencrypted. ` +
        'Construct it with { encodeCommonAttributes: true }.',
    );
  }
}
