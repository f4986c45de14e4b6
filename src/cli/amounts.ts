import type { Usage } from '../contract';

/** `820`, `12.3k`, `1.2M`. */
export function compact(amount: number): string {
  if (amount < 1000) return String(amount);
  return amount < 999_950 ? `${(amount / 1e3).toFixed(1)}k` : `${(amount / 1e6).toFixed(1)}M`;
}

export const dollars = (usd: number): string => `$${usd.toFixed(usd === 0 || usd >= 1 ? 2 : 4)}`;

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)}s`;
  if (ms < 3_600_000) return `${Math.round(ms / 60_000)}m`;
  return ms < 172_800_000 ? `${(ms / 3_600_000).toFixed(1)}h` : `${Math.round(ms / 86_400_000)}d`;
}

export const counted = (count: number, noun: string, plural = `${noun}s`): string =>
  `${count} ${count === 1 ? noun : plural}`;

export const tokensOf = (usage: Pick<Usage, 'inputTokens' | 'outputTokens'>): number =>
  usage.inputTokens + usage.outputTokens;

export const describeUsage = (usage: Usage): string =>
  [
    counted(usage.steps, 'step'),
    counted(usage.toolCalls, 'tool call'),
    usage.retries > 0 && counted(usage.retries, 'retry', 'retries'),
    `${compact(tokensOf(usage))} tokens`,
    usage.usd > 0 && dollars(usage.usd),
    duration(usage.workingMs),
    usage.waitingMs >= 1000 && `waited ${duration(usage.waitingMs)}`,
  ]
    .filter(Boolean)
    .join(' · ');
