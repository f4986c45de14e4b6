import ms from 'ms';
import type { Budget, LimitName, Usage } from '../contract';
import { isRecord, oneLine } from '../text';
import type { Limits, RunState, Stop } from './state';
import type { Spent } from './tasks';

export const LIMIT_NAMES = [
  'steps',
  'tokens',
  'inputTokens',
  'outputTokens',
  'usd',
  'time',
  'toolCalls',
  'retries',
] as const satisfies LimitName[];

export const DEFAULT_LIMITS: Limits = { steps: 25, tokens: 500_000, time: 15 * 60_000, retries: 10 };

/** Milliseconds, `Infinity` for no limit, or `NaN` for anything that is not a duration with a unit. */
export function toMs(value: unknown): number {
  if (typeof value === 'number') return value;
  if (value === 'unlimited') return Infinity;
  return (typeof value === 'string' && /[a-z]$/i.test(value) && ms(value as ms.StringValue)) || NaN;
}

/** Reads a budget as people write it; lifted limits come back as `Infinity`. A string says what is wrong. */
export function readBudget(budget: unknown = {}): Limits | string {
  if (!isRecord(budget)) return 'budget must be an object, such as { "steps": 12, "time": "5m" }';
  const limits: Limits = {};
  for (const [field, value] of Object.entries(budget)) {
    const name = LIMIT_NAMES.find((known) => known === field);
    if (!name) return `budget.${oneLine(field, 40)} is not a limit; use ${LIMIT_NAMES.join(', ')}`;
    if (value === undefined) continue;
    const amount = name === 'time' || value === 'unlimited' ? toMs(value) : typeof value === 'number' ? value : NaN;
    const fractional = name === 'usd' || name === 'time' || amount === Infinity;
    if (!(name === 'retries' ? amount >= 0 : amount > 0) || !(fractional || Number.isInteger(amount))) {
      const wanted = { time: 'a duration such as "5m"', usd: 'above zero', retries: 'a whole number from 0' }[
        name as string
      ];
      return `budget.${name} must be ${wanted ?? 'a whole number above zero'}, or "unlimited" (Infinity) to lift it`;
    }
    limits[name] = amount;
  }
  return limits;
}

/** JSON has no `Infinity`. */
export const budgetAsJson = (budget?: Budget): Budget | undefined =>
  isRecord(budget)
    ? Object.fromEntries(
        Object.entries(budget).map(([name, amount]) => [name, amount === Infinity ? 'unlimited' : amount]),
      )
    : budget;

function mapLimits(amount: (name: LimitName) => number | undefined): Limits {
  const limits: Limits = {};
  for (const name of LIMIT_NAMES) {
    const value = amount(name);
    if (value !== undefined && value !== Infinity) limits[name] = value;
  }
  return limits;
}

/** The start's budget overrides the agent's field by field; a parent's share caps both. */
export const combineLimits = (agent: Limits, start: Limits, share: Limits = {}): Limits =>
  mapLimits((name) =>
    Math.min(start[name] ?? agent[name] ?? DEFAULT_LIMITS[name] ?? Infinity, share[name] ?? Infinity),
  );

/** On the wire between runs a lifted limit is -1, since JSON has no `Infinity`. */
export const addLimits = (limits: Limits, added: Limits): Limits =>
  mapLimits((name) => (added[name] === -1 ? Infinity : (limits[name] ?? Infinity) + (added[name] ?? 0)));

export const portableLimits = (limits: Limits): Limits =>
  mapLimits((name) => (limits[name] === Infinity ? -1 : limits[name]));

export function used(usage: Partial<Usage>, name: LimitName): number {
  if (name === 'tokens') return (usage.inputTokens ?? 0) + (usage.outputTokens ?? 0);
  return usage[name === 'time' ? 'workingMs' : name] ?? 0;
}

export const deduct = (limits: Limits, usage: Partial<Usage>): Limits =>
  mapLimits((name) => Math.max(0, (limits[name] ?? Infinity) - used(usage, name)));

export const left = (state: RunState, name: LimitName): number =>
  (state.limits[name] ?? Infinity) - used(state.usage, name) - (state.withheld?.[name] ?? 0);

export const remaining = (state: RunState): Limits => mapLimits((name) => Math.max(0, left(state, name)));

/** Sets aside for good what is left of a share, since nobody can say how much of it was spent. */
export function withhold(state: RunState, unaccounted: Limits): void {
  state.withheld = mapLimits(
    (name) => (state.withheld?.[name] ?? 0) + (name === 'time' ? 0 : (unaccounted[name] ?? 0)),
  );
}

export const timeLeft = (state: RunState): number | undefined =>
  state.limits.time === undefined ? undefined : left(state, 'time');

export const nothingSpent = (): Spent => ({ inputTokens: 0, outputTokens: 0, cachedTokens: 0, usd: 0 });

export const noUsage = (): Usage => ({
  steps: 0,
  ...nothingSpent(),
  toolCalls: 0,
  retries: 0,
  workingMs: 0,
  waitingMs: 0,
});

export function charge(total: Spent, spent: Spent): void {
  total.inputTokens += spent.inputTokens;
  total.outputTokens += spent.outputTokens;
  total.cachedTokens += spent.cachedTokens;
  total.usd += spent.usd;
}

/** Charges what nobody can report, as far as the limits reach: the work itself was held within them. */
export function chargeUnreported(state: RunState, guess: Spent): void {
  const { tokens = Infinity, inputTokens = Infinity, outputTokens = Infinity, usd = Infinity } = remaining(state);
  const input = Math.min(guess.inputTokens, inputTokens, tokens);
  const output = Math.min(guess.outputTokens, outputTokens, tokens - input);
  charge(state.usage, { inputTokens: input, outputTokens: output, cachedTokens: 0, usd: Math.min(guess.usd, usd) });
}

export const budgetStop = (state: RunState, limit: LimitName): Stop => ({
  reason: 'budget',
  limit,
  cause: `The ${limit} budget (${describeAmount(limit, state.limits[limit] ?? 0)}) does not allow more.`,
});

export const describeAmount = (name: LimitName, amount: number): string =>
  name === 'time' ? ms(Math.round(amount)) : name === 'usd' ? `$${+amount.toFixed(4)}` : String(amount);

const NEAR = 0.2;

/** Tells the model, once, when a fifth or less of some limit remains. */
export function tellOfNearLimit(state: RunState): void {
  if (state.toldOfLimit) return;
  const near = LIMIT_NAMES.filter((name) => {
    const limit = state.limits[name];
    return name !== 'retries' && limit !== undefined && left(state, name) <= limit * NEAR;
  });
  if (near.length === 0) return;
  state.toldOfLimit = true;
  const amounts = near.map((name) => `${name}: ${describeAmount(name, left(state, name))}`).join(', ');
  state.unsent.push({ kind: 'notice', text: `Budget left: ${amounts}. Do what matters most, then finish.` });
}

/** Splits what is left among sub-agents that start together, keeping enough for the parent to end well. */
export function shareOut(state: RunState, among: number): Limits {
  return mapLimits((name) => {
    const available = Math.max(0, left(state, name));
    if (available === Infinity) return undefined;
    if (name === 'time') return Math.floor(available * 0.9);
    if (name === 'usd') return (available * 0.8) / among;
    const isCount = name === 'steps' || name === 'toolCalls' || name === 'retries';
    const kept = name === 'steps' ? Math.ceil(available / 10) : Math.floor(available / (isCount ? 10 : 5));
    return Math.floor((available - kept) / among);
  });
}
