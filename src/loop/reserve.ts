import type { LimitName } from '../contract';
import type { Limits } from './state';

export interface Quote {
  /** No fewer than the provider will count. */
  inputTokens: number;
  replyCap: number;
  /** The most that this input with so many output tokens can cost. */
  usd(outputTokens: number): number;
}

export type Reservation =
  /** `last` names a limit that leaves no room for another call after this one. */
  { fits: true; replyCap: number; last?: LimitName } | { fits: false; limit: LimitName };

/** The lowest cap that providers accept. */
const SMALLEST_REPLY = 16;
const USEFUL_REPLY = 512;
const ENDING_REPLY = 256;

/** Caps the reply so that the call cannot pass a limit, keeping back enough for one more while that is possible. */
export function reserve(left: Limits, quote: Quote): Reservation {
  const alone = replyRoom(left, quote, 1);
  if (alone.tokens < SMALLEST_REPLY) return { fits: false, limit: alone.limit };
  const withEnding = replyRoom(left, quote, 2);
  if (withEnding.tokens - ENDING_REPLY < Math.min(USEFUL_REPLY, quote.replyCap)) {
    return { fits: true, replyCap: Math.min(quote.replyCap, alone.tokens), last: withEnding.limit };
  }
  const replyCap = Math.min(quote.replyCap, withEnding.tokens - ENDING_REPLY);
  return left.steps === 1 ? { fits: true, replyCap, last: 'steps' } : { fits: true, replyCap };
}

/** The output tokens that fit once the input has been paid for `calls` times, and the limit that says so. */
function replyRoom(left: Limits, quote: Quote, calls: number): { tokens: number; limit: LimitName } {
  const input = quote.inputTokens * calls;
  const rooms: { tokens: number; limit: LimitName }[] = [
    { limit: 'tokens', tokens: (left.tokens ?? Infinity) - input },
    { limit: 'inputTokens', tokens: (left.inputTokens ?? Infinity) >= input ? Infinity : 0 },
    { limit: 'outputTokens', tokens: left.outputTokens ?? Infinity },
    { limit: 'usd', tokens: left.usd === undefined ? Infinity : affordable(left.usd, quote, calls) },
  ];
  return rooms.reduce((tightest, room) => (room.tokens < tightest.tokens ? room : tightest));
}

function affordable(usd: number, quote: Quote, calls: number): number {
  const inputCost = quote.usd(0);
  const spare = usd - inputCost * calls;
  if (spare < 0) return 0;
  const perToken = (quote.usd(quote.replyCap) - inputCost) / quote.replyCap;
  // One token less, so that rounding cannot tip the total over.
  return perToken > 0 ? Math.floor(spare / perToken) - 1 : Infinity;
}
