import {
  append,
  applySummary,
  compact,
  DEFAULT_COMPACTION as defaults,
  emptyContext,
  hiddenThrough,
  render,
  summaryRequest,
} from '../../src/loop/context';
import { advance, prose, shownText, size, step, SUMMARY } from './transcript';

const GOAL = 'Reconcile the ledgers.';
const begin = (goal = GOAL) => append(emptyContext(), [{ kind: 'goal', text: goal }]);
const calls = (count) => Array.from({ length: count }, (_, at) => at + 1);
const run = (count, entriesOf, policy: any = defaults, from = begin()) =>
  calls(count).reduce((context, call) => advance(context, entriesOf(call), policy), from);
const uncompacted = (count) =>
  append(
    begin(),
    calls(count).flatMap((call) => step(call, prose(4000))),
  );

describe('masking', () => {
  test('a short run is never rewritten', () => {
    const context = append(
      begin(),
      calls(8).flatMap((call) => step(call, prose(600))),
    );
    expect(compact(context, defaults).context).toBe(context);
  });

  test('old results give way to their artifact id and names, and the latest stay whole', () => {
    const context = run(20, (call) => step(call, `${prose(4000)} ledger_${call}.csv`));
    const results = render(context).filter((message) => message.role === 'tool');
    expect(results[0].text).toBe('[hidden: artifact a1] ledger_1.csv');
    expect(results.slice(-3).map((result) => result.text.length > 4000)).toEqual([true, true, true]);
    expect(hiddenThrough(context)).toBe(results.findLastIndex((result) => result.text.startsWith('[hidden')) + 1);
  });

  test('history is rewritten in batches, and between them messages keep their identity', () => {
    let context = begin();
    let rewrites = 0;
    for (const call of calls(60)) {
      const before = render(context);
      context = advance(context, step(call, prose(2000)), defaults);
      const after = render(context);
      if (before.some((message, at) => message !== after[at])) rewrites++;
    }
    expect(rewrites).toBeGreaterThan(0);
    expect(rewrites).toBeLessThanOrEqual(15);
  });

  test('bulky arguments keep their shape, short values, long numbers and reasoning', () => {
    const input = `{"id":12345678901234567890,"path":"src/a.ts","content":"${prose(9000)} parseLedger"}`;
    const [reply, result] = step(1, 'written');
    reply.message.calls[0].arguments = input;
    reply.message.opaque = { source: 'openai', data: 'reasoning' };
    const context = run(12, (call) => (call === 1 ? [reply, result] : step(call, 'ok')));
    expect(shownText(context)).toMatch(
      /^{"id":12345678901234567890,"path":"src\/a.ts","content":"[a-z ]+…\[hidden\] parseLedger"}$/m,
    );
    expect(render(context)[1]).toMatchObject({ opaque: { data: 'reasoning' } });
  });

  test('a Windows path and a URL survive whole', () => {
    const names = [String.raw`C:\temp\new\report.txt`, 'https://shop.test/orders?page=2&size=10'];
    const context = run(12, (call) => step(call, call === 1 ? `${prose(7000)} ${names.join(' ')}` : prose(2000)));
    expect(shownText(context)).toContain(`[hidden: artifact a1] ${names.join(' ')}`);
  });
});

describe('summaries', () => {
  test('the request starts with the messages as last sent', () => {
    const context = uncompacted(10);
    const request = summaryRequest(context, defaults);
    expect(request.slice(0, -1)).toEqual(render(context).slice(0, -6));
    expect(request.at(-1)!.text).toContain('what_was_done, key_decisions, important_tools, open_questions, next_steps');
  });

  test.each([
    ['JSON', SUMMARY],
    ['fenced JSON in prose', `Here it is:\n\`\`\`json\n${SUMMARY}\n\`\`\``],
    ['prose', `I read the ledgers ${prose(100)}`],
  ])('%s replaces all but the last steps', (_, reply) => {
    const context = applySummary(uncompacted(10), reply, defaults)!;
    expect(render(context)).toHaveLength(8);
    expect(shownText(context)).toMatch(/version 1.*read the ledgers/s);
    expect(hiddenThrough(context)).toBe(7);
  });

  test.each(['', ' \n', '{}', '{"what_was_done":[],"next_steps":""}', 'OK.'])('F5 %j replaces nothing', (reply) => {
    expect(applySummary(uncompacted(10), reply, defaults)).toBeUndefined();
  });

  test('F5 masking goes on while every summary fails', () => {
    let context = begin();
    for (const call of calls(600)) context = advance(context, step(call, prose(4000)), defaults, '');
    expect(render(context)).toHaveLength(1201);
    expect(size(context)).toBeLessThan(40_000);
  });

  test('a later summary takes the place of the earlier one', () => {
    const first = applySummary(uncompacted(10), SUMMARY, defaults)!;
    const longer = append(first, step(11, prose(4000)));
    expect(summaryRequest(longer, defaults)[1].text).toContain('read the ledgers');
    const second = shownText(applySummary(longer, '{"what_was_done":"compared them"}', defaults));
    expect(second).toMatch(/version 2.*compared them/s);
    expect(second).not.toContain('read the ledgers');
  });

  test('none is asked for because the goal alone is huge', () => {
    const context = append(
      begin(prose(400_000)),
      calls(20).flatMap((call) => step(call, 'ok')),
    );
    expect(compact(context, defaults).wantsSummary).toBe(false);
  });

  test('a name that the model keeps using outlives thousands that it only saw', () => {
    const listing = (call) => Array.from({ length: 60 }, (_, at) => `logs/day_${call}_${at}.txt`).join('\n');
    const context = run(150, (call) => step(call, listing(call), { input: call < 20 ? { to: 'out/total.csv' } : {} }));
    expect(shownText(context)).toMatch(/Names seen:.* out\/total\.csv/);
    expect(shownText(context)).not.toContain('logs/day_30_30.txt');
  });
});

describe('what is never dropped', () => {
  const refund = (call, write = 'done') =>
    step(call, prose(900), { name: 'refund', input: { order: `o-${call}` }, write });

  test('goals, messages, the latest plan and writes outlast summaries', () => {
    const extra = {
      2: [{ kind: 'plan', text: 'first plan' }],
      5: [{ kind: 'person', text: 'Skip March.' }],
      9: [{ kind: 'plan', text: 'second plan' }],
      12: [{ kind: 'goal', text: 'Now refund them.' }],
    };
    const text = shownText(
      run(80, (call) => [...refund(call), ...(extra[call] ?? [])], { ...defaults, threshold: 2000 }),
    );
    expect(text).toMatch(/Reconcile the ledgers.*Skip March.*Now refund them.*version \d.*second plan/s);
    expect(text).not.toContain('first plan');
    expect(calls(80).filter((call) => !text.includes(`{"order":"o-${call}"}`))).toEqual([]);
  });

  test('F3 10,000 writes are folded into exact counts, an unknown one stays listed, and the size stays flat', () => {
    const entriesOf = (call) => refund(call, call === 3 ? 'unknown' : 'done');
    const context = run(10_000, entriesOf);
    const text = shownText(context);
    const folded = Number(/(\d+) earlier refund: done/.exec(text)![1]);
    expect(folded + text.match(/{"order":/g)!.length).toBe(10_000);
    expect(text).toContain('a3 refund {"order":"o-3"}: unknown');
    expect(size(context)).toBeLessThan(16_000);
    expect(JSON.stringify(context).length).toBeLessThan(150_000);
  });

  test('hundreds of edits do not crowd one refund out of the record', () => {
    const edit = (call) => step(call, prose(900), { name: 'edit', input: { path: `f${call}.ts` }, write: 'done' });
    const text = shownText(run(600, (call) => (call === 1 ? refund(call) : edit(call))));
    expect(text).toMatch(/\d+ earlier edit: done\na1 refund {"order":"o-1"}: done/);
  });

  test('messages are folded only when they outgrow the window, the oldest first', () => {
    const entriesOf = (call) => [...step(call, 'ok'), { kind: 'person', text: `Note ${call}. ${prose(200)}` }];
    expect(shownText(run(300, entriesOf, { ...defaults, room: 100_000 })).match(/Note \d+/g)).toHaveLength(300);
    const text = shownText(run(300, entriesOf, { ...defaults, room: 4000 }));
    const folded = Number(/(\d+) earlier messages/.exec(text)![1]);
    expect(text.match(/Note \d+/g)).toEqual(
      calls(300)
        .slice(folded)
        .map((call) => `Note ${call}`),
    );
    expect(text).toContain(GOAL);
  });

  test('E4 in a tiny window the latest result is cut, leaving the goal and the artifact id', () => {
    const { context } = compact(uncompacted(5), { ...defaults, room: 300 });
    expect(size(context)).toBeLessThanOrEqual(300);
    expect(shownText(context)).toMatch(/Reconcile the ledgers.*artifact a4.*cut: see artifact a5/s);
  });
});
