import type { DataConverter, FailureConverter, PayloadCodec } from '@temporalio/common';
import { defaultPayloadConverter } from '@temporalio/common';
import type { Keyring } from './keyring';
import { encodingOf, packPayload, payloadOf, unpackPayload } from './payloads';

const ENCODING = 'binary/loopwright';
const PLACE = 'history';

/** Adds encryption to a data converter, after its own codecs, so that they still see what they can compress. */
export function encryptHistory(own: DataConverter, keys: Keyring): DataConverter {
  if (keys.isEmpty) return own;
  if (own.failureConverterPath) checkHidesMessages(own.failureConverterPath);
  return {
    ...own,
    failureConverterPath: own.failureConverterPath ?? require.resolve('./failure-converter'),
    payloadCodecs: [...(own.payloadCodecs ?? []), encryptionCodec(keys)],
  };
}

/** Plain payloads pass, so runs begun before encryption was turned on carry on. */
function encryptionCodec(keys: Keyring): PayloadCodec {
  return {
    encode: async (payloads) => payloads.map((payload) => payloadOf(ENCODING, keys.seal(packPayload(payload), PLACE))),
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
    throw new Error(
      `The failure converter in ${path} would leave error messages unencrypted. ` +
        'Construct it with { encodeCommonAttributes: true }.',
    );
  }
}
