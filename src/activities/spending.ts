// Sizes and prices a request, so that the loop's budget rule can be applied just before the money is spent.
import { charge, deduct, nothingSpent } from '../loop/budget';
import { type Quote, type Reservation, reserve } from '../loop/reserve';
import type { Limits } from '../loop/state';
import type { Spent } from '../loop/tasks';
import type { AssistantMessage, Model, ModelRequest, TokenUsage } from '../models/model';
import { countText, countTokens, preambleTokens, tokenBound } from '../models/tokens';
import type { Calibration } from '../store/transcripts';

/** Room for the notice that a last call carries. */
const NOTICE_TOKENS = 60;

/** One request's account: what it may spend, and what it has. */
export class Account {
  readonly spent = nothingSpent();
  readonly #bound: number;

  constructor(
    private readonly request: ModelRequest,
    private readonly left: Limits,
    private readonly step: number,
    private readonly calibration?: Calibration,
  ) {
    this.#bound = tokenBound(request);
  }

  /** Counting tokens is slow and the bound is not, so they are counted only when the bound does not fit with ease. */
  reserve(model: Model): Reservation {
    const left = deduct(this.left, this.spent);
    const easy = reserve(left, this.#quote(model, Math.max(this.#bound, this.#calibrated())));
    const fitsWithEase =
      easy.fits && easy.replyCap === this.request.maxOutputTokens && (easy.last ?? 'steps') === 'steps';
    return fitsWithEase ? easy : reserve(left, this.#carefulQuote(model));
  }

  /** Charges the most that an attempt with an unknown fate can have cost. */
  chargeReservation(model: Model): void {
    const reservation = this.reserve(model);
    if (!reservation.fits) return;
    const { inputTokens, usd } = this.#carefulQuote(model);
    charge(this.spent, {
      inputTokens,
      outputTokens: reservation.replyCap,
      cachedTokens: 0,
      usd: usd(reservation.replyCap),
    });
  }

  /** Charges what the provider reported, and an estimate for any part that it did not. */
  chargeReply(model: Model, message: AssistantMessage, replyCap: number, reported?: TokenUsage): void {
    const said = () => message.text + message.calls.map((call) => call.name + call.arguments).join('');
    const usage = {
      cachedTokens: 0,
      cacheWriteTokens: 0,
      ...reported,
      inputTokens: reported?.inputTokens || this.#carefulInput(model),
      outputTokens: reported?.outputTokens || Math.min(replyCap, countText(said()) + (message.hiddenTokens ?? 0)),
    };
    charge(this.spent, { ...usage, usd: model.price?.(usage) ?? 0 } satisfies Spent);
  }

  /** What this reply teaches about the next request. `sent` has any notice that was added after the reservation. */
  calibrate({ name }: Model, sent: ModelRequest, usage?: TokenUsage): Calibration | undefined {
    if (!usage?.inputTokens) return undefined;
    const shortestReply = Math.min(usage.outputTokens, this.calibration?.shortestReply ?? Infinity);
    return { reported: usage.inputTokens, bound: tokenBound(sent), model: name, shortestReply };
  }

  #carefulQuote(model: Model): Quote {
    const slack = this.calibration ? 0 : preambleTokens(this.request);
    return { ...this.#quote(model, this.#carefulInput(model)), slack };
  }

  #carefulInput(model: Model): number {
    return Math.max(countTokens(this.request) - this.#overcount(model), this.#calibrated());
  }

  /** The part of our allowance for a preamble that this model's count of the last request showed to be needless. */
  #overcount({ name }: Model): number {
    const { request, calibration } = this;
    const lastReply = request.messages.findLastIndex(({ role }) => role === 'assistant');
    const before = { ...request, messages: request.messages.slice(0, lastReply) };
    if (calibration?.model !== name || tokenBound(before) !== calibration.bound) return 0;
    return Math.max(0, Math.min(preambleTokens(request), countTokens(before) - calibration.reported));
  }

  /** Some providers count more than we would: go by their last count, plus what has been added since. */
  #calibrated(): number {
    if (!this.calibration) return 0;
    const { reported, bound } = this.calibration;
    return Math.ceil(reported + (this.#bound - bound) * Math.min(1, reported / bound));
  }

  #quote({ price }: Model, tokens: number): Quote {
    const inputTokens = tokens + NOTICE_TOKENS;
    const cost = (outputTokens: number, cacheWriteTokens: number) =>
      price?.({ inputTokens, outputTokens, cachedTokens: 0, cacheWriteTokens }) ?? 0;
    return {
      inputTokens,
      replyCap: this.request.maxOutputTokens,
      shortestReply: this.calibration?.shortestReply,
      step: this.step,
      // Writing to the cache costs more than plain input on some models.
      usd: (outputTokens) => Math.max(cost(outputTokens, 0), cost(outputTokens, inputTokens)),
    };
  }
}
