import fc from 'fast-check';
import { append, compact, emptyContext, hiddenThrough, render, summaryRequest } from '../../src/loop/context';
import { advance, expectPaired, shownText, size, SUMMARY } from './transcript';

const GOAL = 'Reconcile the ledgers.';

const text = fc
  .array(fc.tuple(fc.constantFrom('word ', '😀', '語', '\n', 'src/x_1.ts ', '\\', '"'), fc.nat(500)), { maxLength: 4 })
  .map((runs) => runs.map(([unit, count]) => unit.repeat(count)).join(''));
const call = fc.record({
  input: fc.oneof(fc.record({ text }), fc.record({ list: fc.array(fc.nat(), { maxLength: 300, size: 'max' }) })),
  result: text,
  write: fc.constantFrom(undefined, 'done', 'failed', 'rejected'),
});
const turn = fc.record({
  said: text,
  calls: fc.array(call, { maxLength: 4 }),
  next: fc.constantFrom(undefined, undefined, 'person', 'notice', 'plan', 'goal'),
});
const turns = fc.array(turn, { minLength: 1, maxLength: 25, size: 'max' });
const policies = fc.record({
  threshold: fc.integer({ min: 1, max: 20_000 }),
  keepSteps: fc.integer({ min: 1, max: 6 }),
  resultChars: fc.constant(8000),
});
const rooms = fc.integer({ min: 300, max: 20_000 });
const summaries = fc.constantFrom(SUMMARY, '', '😀'.repeat(9000));
const seeded = { seed: 4, numRuns: 60 };

/** The context before each request, with the entries so far. */
function* play(script, policy, summary) {
  const entries: any[] = [{ kind: 'goal', text: GOAL }];
  let context = append(emptyContext(), entries);
  let number = 0;
  for (const [at, { said, calls, next }] of script.entries()) {
    const made = calls.map(({ input }) => ({ id: '', name: 'tool', arguments: JSON.stringify(input) }));
    const added = [
      { kind: 'reply', message: { role: 'assistant', text: said, calls: made } },
      ...calls.map(({ result, write }) => ({ kind: 'result', call: ++number, text: result, write })),
      ...(next ? [{ kind: next, text: `<${next} ${at}>` }] : []),
    ];
    const before = context;
    context = advance(context, added, policy, summary);
    entries.push(...added);
    yield { before, added, context, entries };
  }
}

test('F4 every request has paired calls, valid arguments and well-formed text, and fits its room', () => {
  fc.assert(
    fc.property(turns, policies, rooms, summaries, (script, options, room, summary) => {
      const policy = { ...options, room };
      for (const { before, context } of play(script, policy, summary)) {
        expectPaired(render(context));
        expectPaired(summaryRequest(context, policy));
        const values = render(context).flatMap((message: any) => message.calls ?? []);
        expect(values.every((made) => JSON.parse(made.arguments) && !/\\ud[89a-f]/.test(made.arguments))).toBe(true);
        expect(shownText(context).isWellFormed()).toBe(true);
        expect(render(context)[0].text).toBe(GOAL);
        expect(size(context)).toBeLessThanOrEqual(room);
        expect(hiddenThrough(context)).toBeGreaterThanOrEqual(hiddenThrough(before));
      }
    }),
    seeded,
  );
});

test('with room enough, goals, messages, the latest steps and every result not reported hidden are shown', () => {
  fc.assert(
    fc.property(turns, policies, summaries, (script, policy, summary) => {
      for (const { context, entries } of play(script, policy, summary)) {
        const messages = render(context);
        const texts = new Set(messages.map((message) => message.text));
        const owed = entries.filter(
          ({ kind, call: n }) => ['goal', 'person'].includes(kind) || n > hiddenThrough(context),
        );
        expect(owed.filter((entry) => !texts.has(entry.text))).toEqual([]);
        const latest = entries.filter((entry) => entry.kind === 'reply').slice(-policy.keepSteps);
        expect(latest.every((entry) => messages.includes(entry.message))).toBe(true);
      }
    }),
    seeded,
  );
});

test('a context is never changed in place, and acts the same after a trip through JSON', () => {
  fc.assert(
    fc.property(turns, policies, rooms, (script, options, room) => {
      const policy = { ...options, room };
      for (const { before, added } of play(script, policy, SUMMARY)) {
        const stored = JSON.stringify(before);
        const direct = JSON.stringify(compact(append(before, added), policy));
        expect(JSON.stringify(before)).toBe(stored);
        expect(JSON.stringify(compact(append(JSON.parse(stored), added), policy))).toBe(direct);
      }
    }),
    { ...seeded, numRuns: 25 },
  );
});
