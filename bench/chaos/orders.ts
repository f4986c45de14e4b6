// The work: what each run is started with, and the calls that its model will want to make.
import type { Limits } from './books';
import { type Dice, diceFor } from './dice';

export interface Intent {
  tool: string;
  input: { item: string; cents: number } | { task: string };
}

export interface Order {
  id: string;
  agent: 'clerk' | 'hasty';
  budget: Limits;
  onIncomplete: 'return' | 'wait';
  cancelAfterMs?: number;
}

/** Dollars per million tokens. */
export const PRICE = { input: 1, output: 4 };
const AMPLE = { steps: 40, tokens: 60_000, usd: 0.1, toolCalls: 40, retries: 12 };

export function orderFor(seed: string, number: number): Order {
  const id = `order-${number}`;
  const dice = diceFor(seed, `start ${id}`);
  const tight: Limits[] = [
    { steps: dice.between(2, 5) },
    { tokens: dice.between(1500, 4500) },
    { usd: dice.between(3, 7) / 1000 },
    { toolCalls: dice.between(1, 4) },
    { retries: dice.between(0, 1) },
  ];
  return {
    id,
    agent: dice.chance(0.06) ? 'hasty' : 'clerk',
    budget: { ...AMPLE, ...(dice.chance(0.4) && dice.pick(tight)) },
    onIncomplete: dice.chance(0.5) ? 'wait' : 'return',
    cancelAfterMs: dice.chance(0.05) ? dice.between(200, 6000) : undefined,
  };
}

const TOOLS = ['lookUp', 'lookUp', 'email', 'charge', 'charge', 'ship', 'refund'];

/** The replies of one conversation: an order's, or that of a task which it hands to a sub-agent. */
export function repliesFor(seed: string, task: string): Intent[][] {
  const dice = diceFor(seed, `replies ${task}`);
  const isRoot = !task.includes('-task');
  const replies = times(isRoot ? dice.between(2, 4) : dice.between(1, 2), (step) =>
    isRoot && dice.chance(0.12)
      ? times(dice.between(1, 2), (index) => ({ tool: 'delegate', input: { task: `${task}-task${step}${index}` } }))
      : times(dice.between(1, 2), (index) => intentFor(dice, `${task}-item${step}${index}`)),
  );
  // A forgetful model asks for the same again.
  const again = dice.pick(replies).filter(({ tool }) => tool !== 'delegate');
  return again.length > 0 && dice.chance(0.3) ? [...replies, again] : replies;
}

const intentFor = (dice: Dice, item: string): Intent => ({
  tool: dice.pick(TOOLS),
  input: { item, cents: dice.between(100, 9000) },
});

const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));
