import type { AssistantMessage } from '../../models/model';

/** One item of a transcript. A reply with calls is followed by one result for each, in order. */
export type Entry =
  /** The input of the run, or of a follow-up. */
  | { kind: 'goal'; text: string }
  /** A person's message or decision. */
  | { kind: 'person'; text: string }
  | { kind: 'notice'; text: string }
  /** Replaces the earlier plan. Not shown in place: the model has just written it. */
  | { kind: 'plan'; text: string }
  | { kind: 'reply'; message: AssistantMessage }
  | ResultEntry;

export interface ResultEntry {
  kind: 'result';
  /** Numbered from 1 through a run and its follow-ups; `callId(call)` is the artifact id. */
  call: number;
  /** What the model is shown. */
  text: string;
  /** The stored object with the whole result, when `text` is only a view or a cut of it. */
  whole?: string;
  write?: 'done' | 'failed' | 'unknown' | 'rejected';
}
