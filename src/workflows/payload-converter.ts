import { defaultPayloadConverter, type Payload, type PayloadConverter } from '@temporalio/common';

/**
 * Temporal decodes a signal before its handler sees it, so one that is not valid JSON would hold the run up for good.
 * Here it arrives empty, and is refused. An unknown encoding still fails the task, as another worker may have its key.
 */
export const payloadConverter: PayloadConverter = {
  toPayload: (value) => defaultPayloadConverter.toPayload(value),
  fromPayload<T>(payload: Payload): T {
    try {
      return defaultPayloadConverter.fromPayload<T>(payload);
    } catch (error) {
      if (error instanceof SyntaxError) return undefined as T;
      throw error;
    }
  },
};
