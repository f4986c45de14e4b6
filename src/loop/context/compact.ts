import { startOfLast, thresholdOf, totalTokens } from './context';
import { likelySaving, mask } from './mask';
import { isSpoken } from './past';
import { sumTokens } from './size';
import { squeeze } from './squeeze';
import type { Context, Policy } from './types';

/** Prices against an uncached input token, as providers commonly set them. */
const CACHE_READ = 0.1;
const CACHE_WRITE = 1.25;
/** A run that has come this far tends to go on, so a rewrite need not have been paid for in full yet. */
const SHARE_PAID = 0.2;
const MIN_BATCH_TOKENS = 1500;
/** Stubs cost less to summarise than to carry once there are this many tokens of them. */
const MIN_STUB_TOKENS = 7500;
/** A summary of less would be as long as what it replaces. */
const MIN_SUMMARISED_TOKENS = 400;

/** Returns the same context unless a rewrite pays for the cache that it loses, or is needed to fit. */
export function compact(context: Context, policy: Policy): { context: Context; wantsSummary: boolean } {
  const room = policy.room ?? Infinity;
  const threshold = thresholdOf(policy);
  const end = startOfLast(context, policy.keepSteps);
  const masked = maskingIsDue(context, end, threshold) ? smallerOf(context, mask(context, end)) : context;
  const next = totalTokens(masked) > room ? smallerOf(masked, squeeze(masked, room)) : masked;
  const wantsSummary = summaryIsDue(next, policy);
  // A summary is better and cheaper from the steps as last sent. The bound keeps masking going if summaries fail.
  const saved = totalTokens(context) - totalTokens(next);
  const asSent = wantsSummary && totalTokens(context) <= room && saved < threshold / 2;
  return { context: asSent ? context : next, wantsSummary };
}

const smallerOf = (context: Context, rewritten: Context): Context =>
  totalTokens(rewritten) < totalTokens(context) ? rewritten : context;

/** Weighs what carrying the old bulk has cost so far against caching anew everything that follows it. */
function maskingIsDue(context: Context, end: number, threshold: number): boolean {
  let saving = 0;
  let carried = 0;
  for (const item of context.items.slice(context.masked, end)) {
    if (item.kind === 'reply') carried += saving;
    saving += likelySaving(item);
  }
  if (totalTokens(context) > threshold && saving >= threshold / 10) return true;
  const rewritten = sumTokens(context.items.slice(context.masked)) - saving;
  const rewriteCost = rewritten * (CACHE_WRITE - CACHE_READ);
  return saving >= MIN_BATCH_TOKENS && (carried + saving) * CACHE_READ >= rewriteCost * SHARE_PAID;
}

function summaryIsDue(context: Context, policy: Policy): boolean {
  const threshold = thresholdOf(policy);
  const old = context.items.slice(0, startOfLast(context, policy.keepSteps));
  const replaceable = sumTokens(old.filter((item) => !isSpoken(item)));
  if (totalTokens(context) > threshold) return replaceable >= Math.max(MIN_SUMMARISED_TOKENS, threshold / 4);
  const maskable = old.slice(context.masked).reduce((sum, item) => sum + likelySaving(item), 0);
  return replaceable - maskable >= Math.max(MIN_STUB_TOKENS, threshold / 4);
}
