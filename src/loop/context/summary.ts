import type { Message } from '../../models/model';
import { clip } from '../../text';
import { render, startOfLast, thresholdOf, totalTokens } from './context';
import { retire } from './past';
import { CHARS_PER_TOKEN } from './size';
import type { Context, Policy } from './types';

export const SUMMARY_REPLY_TOKENS = 2000;

const FIELDS = ['what_was_done', 'key_decisions', 'important_tools', 'open_questions', 'next_steps'];

/** A low threshold gets a short summary, or there would be room for nothing else. */
const wordsFor = (policy: Policy): number => Math.min(300, Math.max(80, Math.round(thresholdOf(policy) / 15)));

const ask = (policy: Policy): string =>
  'The steps above are about to be hidden. Call no tool. Write your working summary, merging any earlier one, ' +
  `as a JSON object with the keys ${FIELDS.join(', ')}, each a list of short strings. ` +
  `Keep exact paths, ids and figures. Use at most ${wordsFor(policy)} words.`;

/** The steps to be summarised, as they were last sent, so that the provider's cache covers them. */
export function summaryRequest(context: Context, policy: Policy): Message[] {
  const items = context.items.slice(0, startOfLast(context, policy.keepSteps));
  return [...render({ ...context, items }), { role: 'user', text: ask(policy) }];
}

/** Undefined when the reply holds no summary, or would not make the context smaller. */
export function applySummary(context: Context, replyText: string, policy: Policy): Context | undefined {
  const text = clip(readSummary(replyText), SUMMARY_REPLY_TOKENS * CHARS_PER_TOKEN);
  if (!text) return undefined;
  const next = retire(context, startOfLast(context, policy.keepSteps), thresholdOf(policy), text);
  return totalTokens(next) < totalTokens(context) ? next : undefined;
}

const MIN_PROSE_CHARS = 80;

function readSummary(reply: string): string {
  try {
    const fields: Record<string, unknown> = JSON.parse(reply.slice(reply.indexOf('{'), reply.lastIndexOf('}') + 1));
    const lines = FIELDS.map((field) => [field, flatten(fields[field])]).filter(([, value]) => value);
    if (FIELDS.some((field) => field in fields)) return lines.map((line) => line.join(': ')).join('\n');
  } catch {
    // Not JSON: prose serves as well.
  }
  return reply.trim().length >= MIN_PROSE_CHARS ? reply.trim() : '';
}

function flatten(value: unknown): string {
  if (Array.isArray(value)) return value.map(flatten).filter(Boolean).join('; ');
  if (value === undefined || value === null) return '';
  return typeof value === 'string' ? value.trim() : JSON.stringify(value);
}
