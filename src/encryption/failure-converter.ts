// Loaded by path, in workflows too. Moves each failure's message and stack into a payload, which codecs then cover.
import { DefaultFailureConverter } from '@temporalio/common';

export const failureConverter = new DefaultFailureConverter({ encodeCommonAttributes: true });
