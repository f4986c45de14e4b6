/** Fixed limits. They keep workflow state and every payload well inside Temporal's own. */
export const MAX = {
  /** A run's input and context together, and its answer. */
  payloadBytes: 1_000_000,
  resultChars: 64_000_000,
  nesting: 64,
  callsInReply: 128,
  /** The arguments that one reply may put before people or sub-agents. */
  reviewedBytes: 256_000,
  callsAtOnce: 8,
  distinctWrites: 15_000,
  standingFailures: 200,
  agentDepth: 4,
  messageChars: 32_000,
  unreadChars: 128_000,
  nameChars: 200,
} as const;

/** How much of each list a run remembers. */
export const KEPT = {
  effects: 100,
  trace: 50,
  decisions: 200,
  messageIds: 1000,
  reads: 64,
  observations: 200,
  findings: 4,
  guessChars: 16_000,
  /** Writes that a sub-agent is told about, so that it does not make them again. */
  sharedWrites: 1000,
} as const;

export function pushBounded<T>(list: T[], item: T, max: number): void {
  if (list.push(item) > max) list.shift();
}

export const jsonBytes = (value: unknown): number => new TextEncoder().encode(JSON.stringify(value)).length;

export function nestsTooDeep(value: unknown, room: number = MAX.nesting): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return room === 0 || Object.values(value).some((child) => nestsTooDeep(child, room - 1));
}
