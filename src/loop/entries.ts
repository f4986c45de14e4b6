/** Calls are numbered through a run and its follow-ups. The number also names the artifact with the result. */
export const callId = (call: number): string => `a${call}`;

/** A tool result on its way through history: short ones whole, long ones as a reference into the store. */
export type Content = { text: string } | { ref: string };

/** What the loop adds to the transcript before the next model call. */
export type Addition =
  | {
      kind: 'result';
      call: number;
      content?: Content;
      /** Put before the content: the loop's own word on the call. */
      note?: string;
      /** Use the content of this earlier call. */
      sameAs?: number;
      /** Set for the writes that belong in the record of writes. */
      write?: 'done' | 'failed' | 'unknown' | 'rejected';
    }
  /** From a person; never dropped. */
  | { kind: 'person'; text: string }
  /** From the loop; may be dropped once it is old. */
  | { kind: 'notice'; text: string }
  /** The plan as it now stands. */
  | { kind: 'plan'; text: string };
