// Sizes and prices a request, so that the loop's budget rule can be applied just before the money is spent.
import { charge, deduct, nothingSpent } from '../loop/budget';
import { type Quote, type Reservation, reserve } from '../loop/reserve';
import type { Limits } from '../loop/state';
import type { Spent } from '../loop/tasks';
import type { AssistantMessage, Model, ModelRequest, TokenUsage } from '../models/model';
import { countText, countTokens, tokenBound } from '../models/tokens';
import type { Calibration } from './transcripts';

/** Room for the notice that a last call carries. */
const NOTICE_TOKENS = 60;

/** One request's account: what it may spend, and what it has. */
export class Account {
  readonly spent = nothingSpent();
  readonly bound: number;
  #careful?: number;

  constructor(
    private readonly request: ModelRequest,
    private readonly left: Limits,
    private readonly calibration?: Calibration,
  ) {
    this.bound = tokenBound(request);
  }

  /** Counting tokens is slow and the bound is not, so they are counted only when the bound does not fit with ease. */
  reserve(model: Model): Reservation {
    const left = deduct(this.left, this.spent);
    const easy = reserve(left, this.#quote(model, Math.max(this.bound, this.#calibrated())));
    const fitsWithEase =
      easy.fits && easy.replyCap === this.request.maxOutputTokens && (easy.last ?? 'steps') === 'steps';
    return fitsWithEase ? easy : reserve(left, this.#quote(model, this.#carefulInput()));
  }

  /** Charges the most that an attempt with an unknown fate can have cost. */
  chargeReservation(model: Model): void {
    const reservation = this.reserve(model);
    if (!reservation.fits) return;
    const { inputTokens, usd } = this.#quote(model, this.#carefulInput());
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
      inputTokens: reported?.inputTokens || this.#carefulInput(),
      outputTokens: reported?.outputTokens || Math.min(replyCap, countText(said()) + (message.hiddenTokens ?? 0)),
    };
    charge(this.spent, { ...usage, usd: model.price?.(usage) ?? 0 } satisfies Spent);
  }

  #carefulInput(): number {
    return (this.#careful ??= Math.max(countTokens(this.request), this.#calibrated()));
  }

  /** Some providers count more than we would: go by their last count, plus what has been added since. */
  #calibrated(): number {
    if (!this.calibration) return 0;
    const { reported, bound } = this.calibration;
    return Math.ceil(reported + (this.bound - bound) * Math.min(1, reported / bound));
  }

  #quote({ price }: Model, tokens: number): Quote {
    const inputTokens = tokens + NOTICE_TOKENS;
    const cost = (outputTokens: number, cacheWriteTokens: number) =>
      price?.({ inputTokens, outputTokens, cachedTokens: 0, cacheWriteTokens }) ?? 0;
    return {
      inputTokens,
      replyCap: this.request.maxOutputTokens,
      // Writing to the cache costs more than plain input on some models.
      usd: (outputTokens) => Math.max(cost(outputTokens, 0), cost(outputTokens, inputTokens)),
    };
  }
}
