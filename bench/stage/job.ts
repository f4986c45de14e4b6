// The work, the prompt and the tools' definitions: the same for every contestant. Safe in a workflow sandbox.

export const MODEL = 'gpt-5-mini';

/** What the scripted model does with one run. */
export interface Shape {
  /** Calls of `read_record`, one a step. */
  reads: number;
  resultBytes: number;
  /** The write that follows the reads. `refund_order` waits for a person. */
  write?: 'close_order' | 'refund_order';
  /** How long the model takes over each reply. */
  latencyMs?: number;
  /** The first request that follows this many reads is never answered. */
  stallAfter?: number;
  /** Jobs to hand to sub-agents, all in one reply, in place of any other work. */
  delegates?: string[];
}

/** 5 model calls, 3 reads and 1 write. */
export const SHORT: Shape = { reads: 3, resultBytes: 200, write: 'close_order' };

export const modelCalls = ({ reads, write, delegates }: Shape) => reads + (write || delegates ? 2 : 1);

export const taskOf = (job: string) => `Review the records of ${job} and settle it.`;
export const answerOf = (job: string) => `${job} is settled.`;

const POLICY =
  'Read each record of the order in turn before you act. Quote ids exactly as they are written, never guess an ' +
  'amount, and close or refund the order only once every record agrees with what the customer has told us.\n';

export const instructions = (bytes: number) => POLICY.repeat(Math.ceil(bytes / POLICY.length)).slice(0, bytes);

export const DESCRIPTIONS = {
  read_record: 'Read one record of an order',
  close_order: 'Close an order',
  refund_order: 'Refund an order',
};
export type ToolName = keyof typeof DESCRIPTIONS;

export interface OrderInput {
  job: string;
}
export interface ReadInput extends OrderInput {
  record: number;
  bytes: number;
}
