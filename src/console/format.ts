import { compact as count, dollars, duration } from '../cli/amounts';
import type { LimitName } from '../contract';

// Amounts read as they do in the terminal.
export { count, dollars, duration };

export const plural = (amount: number, noun: string): string => `${count(amount)} ${noun}${amount === 1 ? '' : 's'}`;

export function relative(time: string | number): string {
  const ago = Date.now() - new Date(time).getTime();
  if (Math.abs(ago) < 60_000) return ago < -5000 ? 'in under a minute' : 'just now';
  return ago > 0 ? `${duration(ago)} ago` : `in ${duration(-ago)}`;
}

export const words = (name: string): string => name.replaceAll('_', ' ');

export const LIMIT_LABELS: Record<LimitName, string> = {
  steps: 'Steps',
  tokens: 'Tokens',
  inputTokens: 'Input tokens',
  outputTokens: 'Output tokens',
  usd: 'Cost',
  time: 'Working time',
  toolCalls: 'Tool calls',
  retries: 'Retries',
};

export const amountOf = (name: LimitName, amount: number): string =>
  name === 'usd' ? dollars(amount) : name === 'time' ? duration(amount) : count(amount);
