import { append, applySummary, compact, measure, render } from '../../src/loop/context';

export const SUMMARY = JSON.stringify({ what_was_done: ['read the ledgers'], next_steps: ['compare them'] });

export const size = (context) => Object.values<number>(measure(context)).reduce((sum, part) => sum + part, 0);

export const shownText = (context) =>
  render(context)
    .flatMap((message) => [message.text, ...('calls' in message ? message.calls.map((call) => call.arguments) : [])])
    .join('\n');

export const prose = (chars) => 'and so it went on '.repeat(Math.ceil(chars / 18)).slice(0, chars);

/** The entries of a step with one call. */
export const step = (call, text, { input = { call }, name = 'read', ...result }: any = {}): any[] => [
  {
    kind: 'reply',
    message: { role: 'assistant', text: '', calls: [{ id: `c${call}`, name, arguments: JSON.stringify(input) }] },
  },
  { kind: 'result', call, text, ...result },
];

/** What the model activity does before each request. */
export function advance(context, entries, policy, summary = SUMMARY) {
  const next = compact(append(context, entries), policy);
  return (next.wantsSummary && applySummary(next.context, summary, policy)) || next.context;
}

export function expectPaired(messages) {
  let owed = 0;
  const misplaced = messages.filter((message) => {
    if (message.role === 'tool') return owed-- <= 0;
    const early = owed !== 0;
    owed = message.calls?.length ?? 0;
    return early;
  });
  expect({ misplaced, owed }).toEqual({ misplaced: [], owed: 0 });
}
