import { Books, FAULTS, type Page } from '../../bench/chaos/books';
import { breaches, type Check, CHECKS } from '../../bench/chaos/checks';
import { report } from '../../bench/chaos/report';

function soundBooks() {
  const books = new Books();
  const input = { item: 'order-1-item00', cents: 500 };
  const page = Object.assign(books.open('order-1', { tokens: 100 }), {
    approved: [{ tool: 'refund', ...input, at: 1 }],
    landed: [{ tool: 'refund', ...input, at: 2 }],
    result: { ending: 'ok', effects: [{ tool: 'refund', input, outcome: 'done' }] },
  } satisfies Partial<Page>);
  page.used.tokens = 100;
  for (const fault of FAULTS) books.strike(fault);
  return { books, page };
}

test('the chaos run passes on sound books, but not if a fault never struck', () => {
  const { books } = soundBooks();
  expect(report(books).passed).toBe(true);
  books.struck.set('store killed', 0);
  expect(report(books)).toEqual({ passed: false, text: expect.stringContaining('never struck\n  store killed') });
});

const MISREPORTED = 'effects missing from a result, or invented';

test.each<[string, Check, (page) => unknown]>([
  ['a run that never ends', 'lost runs', (page) => delete page.result],
  ['a run that fails', 'lost runs', (page) => (page.result.ending = 'failed: store_damaged')],
  ['a write that lands twice', 'duplicated effects', (page) => page.landed.push(page.landed[0])],
  ['a write that the result leaves out', MISREPORTED, (page) => page.result.effects.pop()],
  ['a write that landed and is called failed', MISREPORTED, (page) => (page.result.effects[0].outcome = 'failed')],
  ['an ok with a write unknown', MISREPORTED, (page) => (page.result.effects[0].outcome = 'unknown')],
  ['a write that is called done and never landed', MISREPORTED, (page) => page.landed.pop()],
  ['a refund of another amount', 'unapproved writes', (page) => (page.approved[0].cents = 250)],
  ['a refund before its approval', 'unapproved writes', (page) => (page.approved[0].at = 3)],
  ['a token too many', 'budgets passed', (page) => (page.used.tokens += 1)],
  ['a write begun too late', 'writes begun after they were given up on', (page) => page.zombies.push('ship')],
])('%s fails the check for %s, and no other', (_, check, spoil) => {
  const { books, page } = soundBooks();
  spoil(page);
  expect(Object.keys(CHECKS).filter((name) => breaches(name as Check, [page]).length > 0)).toEqual([check]);
  expect(report(books).passed).toBe(false);
});
