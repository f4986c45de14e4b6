// Figures from runs. `loopwright stats`, the console and `loopwright eval` all count this way.
import type { Ending, Usage } from './contract';

export const RUN_STATUSES = ['running', 'waiting', 'ok', 'incomplete', 'failed', 'cancelled', 'terminated'] as const;
export type ListedStatus = 'running' | 'waiting' | Ending['status'] | 'cancelled' | 'terminated';

export interface CountedRun {
  status: ListedStatus;
  reason?: string;
  usage?: Usage;
  asks?: number;
}

/** The amounts of `Usage` are totals. */
export interface Figures extends Usage {
  runs: number;
  ended: number;
  byStatus: Record<ListedStatus, number>;
  /** Why runs were incomplete or failed. */
  reasons: Record<string, number>;
  /** Runs that ended `ok` with no retry. */
  firstPass: number;
  /** Runs that ended `ok` after one retry or more. */
  afterRetry: number;
  /** Shares of the ended runs, from 0 to 1. Absent while none has ended. */
  rates?: { success: number; firstPass: number; afterRetry: number; error: number };
  /** The working time of ended runs, which leaves out waiting for people. */
  latencyMs?: { p50: number; p95: number; max: number };
  /** How often a person was asked. `waitingMs` is how long that took. */
  asks: number;
}

const AMOUNTS = [
  'steps',
  'inputTokens',
  'outputTokens',
  'cachedTokens',
  'usd',
  'toolCalls',
  'retries',
  'workingMs',
  'waitingMs',
] as const satisfies (keyof Usage)[];

const zeros = <Name extends string>(names: readonly Name[]) =>
  Object.fromEntries(names.map((name) => [name, 0])) as Record<Name, number>;

/** Counts runs as they come, keeping one number for each. */
export class Tally {
  readonly #counts = {
    ...zeros(['runs', 'ended', 'firstPass', 'afterRetry', 'asks', ...AMOUNTS]),
    byStatus: zeros(RUN_STATUSES),
    reasons: {} as Record<string, number>,
  };
  readonly #latencies: number[] = [];

  add({ status, reason, usage, asks = 0 }: CountedRun): void {
    const counts = this.#counts;
    counts.runs += 1;
    counts.byStatus[status] += 1;
    counts.asks += asks;
    for (const name of AMOUNTS) counts[name] += usage?.[name] ?? 0;
    if (status === 'running' || status === 'waiting') return;
    counts.ended += 1;
    if (reason) counts.reasons[reason] = (counts.reasons[reason] ?? 0) + 1;
    if (status === 'ok') counts[usage?.retries ? 'afterRetry' : 'firstPass'] += 1;
    // A terminated run's usage is what it last published, not what it took.
    if (usage && status !== 'terminated') this.#latencies.push(usage.workingMs);
  }

  figures(): Figures {
    const { ended, byStatus, firstPass, afterRetry } = this.#counts;
    const sorted = Float64Array.from(this.#latencies).sort();
    const rank = (share: number) => sorted[Math.ceil(share * sorted.length) - 1] ?? 0;
    const rates = {
      success: byStatus.ok / ended,
      firstPass: firstPass / ended,
      afterRetry: afterRetry / ended,
      error: byStatus.failed / ended,
    };
    return {
      ...this.#counts,
      ...(ended > 0 && { rates }),
      ...(sorted.length > 0 && { latencyMs: { p50: rank(0.5), p95: rank(0.95), max: rank(1) } }),
    };
  }
}

export function figuresOf(runs: Iterable<CountedRun>): Figures {
  const tally = new Tally();
  for (const run of runs) tally.add(run);
  return tally.figures();
}
