// Loaded by path, in workflows too. Moves each failure's message and stack into a payload, which codecs then cover.
import { ApplicationFailure, DefaultFailureConverter, type FailureConverter } from '@temporalio/common';

const hiding = new DefaultFailureConverter({ encodeCommonAttributes: true });
const plain = new DefaultFailureConverter();

export const failureConverter: FailureConverter = {
  errorToFailure(error, ...rest) {
    // A worker that lacks the fleet's key must not answer with its own, which the fleet may lack in turn.
    const lacksKey = error instanceof ApplicationFailure && error.type === 'MissingKeyError';
    return (lacksKey ? plain : hiding).errorToFailure(error, ...rest);
  },
  failureToError: (...args) => hiding.failureToError(...args),
};
