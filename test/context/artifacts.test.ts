import fc from 'fast-check';
import { presentResult, readArtifact } from '../../src/loop/context';
import { prose } from './transcript';

const seeded = { seed: 4, numRuns: 200 };
const text = fc
  .array(fc.tuple(fc.constantFrom('a', '😀', '語', '\n', ' src/x_1.ts ', '\\', '"'), fc.integer({ min: 1, max: 400 })))
  .map((runs) => runs.map(([unit, count]) => unit.repeat(count)).join(''));
const limit = fc.integer({ min: 200, max: 3000 });

describe('presenting a result', () => {
  test('a short result is shown as it is', () => {
    expect(presentResult({ call: 1, whole: 'in stock' }, 8000)).toBe('in stock');
  });

  test('a view is shown with the id of the whole', () => {
    expect(presentResult({ call: 7, whole: prose(900), view: '3 files' }, 8000)).toBe(
      '3 files\n[whole result: artifact a7]',
    );
  });

  test('a cut says how much is missing, where it starts and which names it holds', () => {
    const whole = `FIRST ${prose(9000)} src/billing/invoice.ts ${prose(9000)} LAST`;
    const shown = presentResult({ call: 3, whole }, 8000);
    const [, start, missing, offset, end] = /^(.*)\n\[(\d+) .* a3 from offset (\d+).*\]\n(.*)$/s.exec(shown)!;
    expect(start + whole.slice(+offset, +offset + +missing) + end).toBe(whole);
    expect(shown).toContain('src/billing/invoice.ts');
  });

  test('F4 a cut fits the limit and is well-formed', () => {
    fc.assert(
      fc.property(text, fc.option(text, { nil: undefined }), limit, (whole, view, chars) => {
        const shown = presentResult({ call: 10_000, whole, view }, chars);
        expect(shown.length).toBeLessThanOrEqual(chars);
        expect(shown.isWellFormed()).toBe(true);
      }),
      seeded,
    );
  });
});

describe('reading an artifact', () => {
  test('following the next offsets gives back the whole, in pages that fit', () => {
    fc.assert(
      fc.property(text, limit, (whole, chars) => {
        let read = '';
        for (let offset: string | undefined = '0'; offset;) {
          const page = readArtifact(whole, { offset: +offset }, chars);
          expect(page.length <= chars && page.isWellFormed()).toBe(true);
          read += page.slice(0, page.lastIndexOf('\n'));
          offset = /next offset (\d+)\]$/.exec(page)?.[1];
        }
        expect(read).toBe(whole);
      }),
      seeded,
    );
  });

  test('a search can be continued until it has shown every match', () => {
    const orders = Array.from({ length: 200 }, (_, at) => `order.(${at})`);
    const whole = orders.map((order, at) => order + '😀'.repeat(at)).join('');
    let found = '';
    for (let offset: string | undefined = '0'; offset;) {
      const page = readArtifact(whole, { search: 'order.(', offset: +offset }, 1000);
      expect(page.length <= 1000 && page.isWellFormed()).toBe(true);
      found += page;
      offset = /from offset (\d+)\]$/.exec(page)?.[1];
    }
    expect(orders.filter((order) => !found.includes(order))).toEqual([]);
  });

  test('a search without a match, and an offset past the end, say so', () => {
    expect(readArtifact('abc', { search: '.*' }, 8000)).toMatch(/No match/);
    expect(readArtifact('abc', { offset: 9 }, 8000)).toMatch(/has 3 characters/);
  });
});
