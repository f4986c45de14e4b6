import type { LimitName } from '../contract';
import type { Limits } from './state';

export interface Quote {
  /** No fewer than the provider will count. */
  inputTokens: number;
  /** The part of that which most providers do not count. */
  slack?: number;
  /** The shortest reply that the model has given in this run. */
  shortestReply?: number;
  step?: number;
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
/** A run that has hardly begun has little to tell, and must not be told to end before it has tried anything. */
const ROOM_PER_STEP = 128;

/** Caps the reply so that the call cannot pass a limit, keeping back enough for one more while that is possible. */
export function reserve(left: Limits, quote: Quote): Reservation {
  const { slack = 0, shortestReply = 0, step = Infinity } = quote;
  const useful = Math.min(USEFUL_REPLY, quote.replyCap);
  // With less room than the model has ever needed, the reply would be cut, or come from a server that ignores the cap.
  const smallest = Math.max(SMALLEST_REPLY, Math.min(shortestReply, useful));
  const alone = replyRoom(left, quote, 1);
  if (alone.tokens < smallest) return { fits: false, limit: alone.limit };

  const ending = Math.max(ENDING_REPLY, smallest);
  const spare = replyRoom(left, quote, 2).tokens - ending;
  const replyCap = Math.min(quote.replyCap, spare >= useful ? spare : alone.tokens);
  const likely = replyRoom(left, quote, 2 * (1 - slack / quote.inputTokens));
  const needed = Math.min(useful + ending, Math.max(ROOM_PER_STEP * step, 2 * smallest));
  const last = likely.tokens < needed ? likely.limit : left.steps === 1 ? 'steps' : undefined;
  return { fits: true, replyCap, last };
}

/** The output tokens that fit once the input has been paid for so many times, and the limit that says so. */
function replyRoom(left: Limits, quote: Quote, times: number): { tokens: number; limit: LimitName } {
  const input = quote.inputTokens * times;
  const rooms: { tokens: number; limit: LimitName }[] = [
    { limit: 'tokens', tokens: (left.tokens ?? Infinity) - input },
    { limit: 'inputTokens', tokens: (left.inputTokens ?? Infinity) >= input ? Infinity : 0 },
    { limit: 'outputTokens', tokens: left.outputTokens ?? Infinity },
    { limit: 'usd', tokens: left.usd === undefined ? Infinity : affordable(left.usd, quote, times) },
  ];
  return rooms.reduce((tightest, room) => (room.tokens < tightest.tokens ? room : tightest));
}

function affordable(usd: number, quote: Quote, times: number): number {
  const inputCost = quote.usd(0);
  const spare = usd - inputCost * times;
  if (spare < 0) return 0;
  const perToken = (quote.usd(quote.replyCap) - inputCost) / quote.replyCap;
  // One token less, so that rounding cannot tip the total over.
  return perToken > 0 ? Math.floor(spare / perToken) - 1 : Infinity;
}
