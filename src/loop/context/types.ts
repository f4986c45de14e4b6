import type { AssistantMessage, Message, ToolMessage } from '../../models/model';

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

/** What the model is shown of a transcript. Plain JSON, and never changed in place. */
export interface Context {
  /** Stands for every step before `items`. */
  readonly past?: Past;
  readonly items: readonly Item[];
  /** How many of the leading items are masked already. */
  readonly masked: number;
  readonly hiddenThrough: number;
  /** The paths and identifiers of the masked and summarised steps, best first. */
  readonly names: readonly Name[];
}

export type Name = readonly [name: string, score: number];

/** An entry as it is now shown, with its estimated size. */
export type Item = { tokens: number } & (
  | { kind: 'goal' | 'person' | 'notice'; message: UserMessage }
  | { kind: 'plan'; text: string; message?: UserMessage }
  | { kind: 'reply'; message: AssistantMessage }
  | { kind: 'result'; message: ToolMessage; call: number; write?: Write; names?: readonly string[] }
);

export type UserMessage = Extract<Message, { role: 'user' }>;
export type Spoken = Extract<Item, { kind: 'goal' | 'person' | 'notice' }>;

export interface Past {
  /** Goals and people's messages, in order. */
  spoken: readonly Spoken[];
  /** People's messages that no longer fitted the window. */
  unspoken: number;
  summary?: { version: number; text: string };
  plan?: string;
  writes: WriteRecord;
  /** Paths and identifiers, the most recently seen last. */
  names: readonly string[];
  /** The last call that this stands for. */
  through: number;
  /** All of the above but `spoken`, as the model reads it. */
  message: UserMessage;
  tokens: number;
}

export interface Write {
  call: number;
  tool: string;
  input: string;
  outcome: NonNullable<ResultEntry['write']>;
}

export interface WriteRecord {
  listed: readonly Write[];
  /** Counts of the writes that are no longer listed. */
  folded: readonly { tool: string; outcome: Write['outcome']; count: number }[];
}

export interface CompactionOptions {
  /** Older steps are summarised once the context holds this many tokens beyond instructions and tools. */
  threshold?: number;
  /** The latest steps, which are neither masked nor summarised. */
  keepSteps?: number;
  /** A longer tool result is cut to its head and tail; the whole stays readable as an artifact. */
  resultChars?: number;
}

export const DEFAULT_COMPACTION: Required<CompactionOptions> = { threshold: 30_000, keepSteps: 3, resultChars: 8000 };

export interface Policy extends Required<CompactionOptions> {
  /** The most tokens that the context may take, whatever has to go. */
  room?: number;
}
