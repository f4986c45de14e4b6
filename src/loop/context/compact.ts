import { startOfLast, totalTokens } from './context';
import { mask } from './mask';
import { sumTokens } from './size';
import { squeeze } from './squeeze';
import type { Context, Policy } from './types';

/** A summary is due well before the window is full, so that asking for it still fits. */
const SHARE_OF_ROOM = 0.6;
const MIN_BATCH_TOKENS = 3000;
/** Less than this is not worth a model call: the summary would be as long. */
const MIN_SUMMARISED_TOKENS = 400;

/** Returns the same context unless a rewrite pays for the cache that it loses, or is needed to fit. */
export function compact(context: Context, policy: Policy): { context: Context; wantsSummary: boolean } {
  const room = policy.room ?? Infinity;
  const threshold = Math.min(policy.threshold, room * SHARE_OF_ROOM);
  const end = startOfLast(context, policy.keepSteps);
  let next = context;
  if (sumTokens(context.items.slice(context.masked, end)) >= Math.min(MIN_BATCH_TOKENS, threshold / 4)) {
    const masked = mask(context, end);
    if (totalTokens(masked) < totalTokens(context)) next = masked;
  }
  if (totalTokens(next) > room) next = squeeze(next, room);
  return { context: next, wantsSummary: totalTokens(next) > threshold && summaryHelps(next, policy, threshold) };
}

function summaryHelps(context: Context, policy: Policy, threshold: number): boolean {
  const old = context.items.slice(0, startOfLast(context, policy.keepSteps));
  const replaced = sumTokens(old.filter((item) => item.kind !== 'goal' && item.kind !== 'person'));
  return replaced >= Math.max(MIN_SUMMARISED_TOKENS, threshold / 3);
}
