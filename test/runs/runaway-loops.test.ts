import { z } from 'zod';
import { agentTool, defineAgent, openaiModel } from '../../src';
import { call, startModelServer } from '../../src/testing';
import { CACHE_MODES, startApp } from '../support/harness';
import { agentWith, read, resultsIn, runInProcess, textIn, write } from '../support/tools';

async function run(script, tools, { goal = 'Go', temporal = {}, ...options }: any = {}) {
  await using app = await startApp({ script, temporal, agents: agentWith(tools, options) });
  return { result: await (await app.start(goal)).result(), requests: app.server.requests };
}

test.concurrent('B1: a read that says "temporarily unavailable" is run once, and quoted', async () => {
  const lookup = read(() => 'The service is temporarily unavailable');
  const { result, requests } = await run(() => call('lookup', { id: 1 }), { lookup });
  expect(lookup.runs).toHaveLength(1);
  expect(requests.length).toBeLessThanOrEqual(5);
  expect(result).toMatchObject({ status: 'incomplete', reason: 'no_progress' });
  expect(result.missing[0]).toContain('temporarily unavailable');
  expect(resultsIn(requests[3])).toEqual([
    expect.any(String),
    expect.stringMatching(/Cached.*\n.*unavailable/),
    expect.stringMatching(/^Error/),
  ]);
});

const REWORDINGS = [
  'refund policy',
  'policy on refunds',
  'how to return',
  'returns',
  'money back',
  'get my money back',
  'return rules',
  'reimbursement',
  'send it back',
  'cancel and refund',
  'terms of return',
  'exchange',
];

test.concurrent.each([
  ['nothing', () => []],
  ['the query', ({ query }) => `No results for "${query}"`],
  ['the query and the time', ({ query }) => ({ query, hits: [], at: new Date().toISOString(), tookMs: Math.random() })],
])('B2: rewordings of a search that echoes %s stop', async (_, search) => {
  const script = ({ index }) => call('search', { query: REWORDINGS[index], limit: 10 });
  const { result, requests } = await run(
    script,
    { search: read(search) },
    { goal: 'What is the refund policy for damaged books?' },
  );
  expect(result).toMatchObject({ status: 'incomplete', reason: 'no_progress' });
  expect(requests.length).toBeLessThanOrEqual(7);
});

test.concurrent('B3: a read that always throws is bounded, and the model is told', async () => {
  const lookup = read(() => Promise.reject(new Error('boom')));
  const { result, requests } = await run(() => call('lookup'), { lookup });
  expect(lookup.runs).toHaveLength(6);
  expect(resultsIn(requests[1])[0]).toMatch(/^Error/);
  expect(result).toMatchObject({ status: 'incomplete', reason: 'no_progress', usage: { retries: 4 } });
});

test.concurrent.each(CACHE_MODES)(
  'B4: an invented tool gets the real names, with the cache $cache',
  async ({ temporal }) => {
    const { result, requests } = await run(
      [call('look_up'), call('lookup'), 'Found.'],
      { lookup: read() },
      { temporal },
    );
    expect(resultsIn(requests[1])[0]).toMatch(/no tool "look_up".*lookup/);
    expect(result).toMatchObject({ status: 'ok', usage: { toolCalls: 1 } });
  },
);

test.concurrent('B5: a model that keeps making sure is told to answer', async () => {
  const check = read(() => 'The order is refunded');
  const script = ({ index }) => call('check', { note: `making ${'very '.repeat(index)}sure` });
  const stubborn = await run(script, { check });
  expect(stubborn.requests.length - 1).toBeLessThanOrEqual(6);
  expect(stubborn.result.reason).toBe('no_progress');

  const heeding = await runInProcess(
    (request) => (/answer now/.test(textIn(request)) ? 'Refunded.' : script(request)),
    { check },
  );
  expect(heeding.result.status).toBe('ok');
});

test.concurrent('B6: two agents that delegate to each other stop', async () => {
  const pass = (model, to) =>
    defineAgent({ model, instructions: 'Delegate.', tools: { other: agentTool(to, { description: 'The other' }) } });
  await using app = await startApp({
    script: ({ index }) => call('other', { task: `Do it, attempt ${index}` }),
    agents: (model) => ({ ping: pass(model, 'pong'), pong: pass(model, 'ping') }),
  });
  const result = await (await app.start()).result();
  expect(result).toMatchObject({ status: 'incomplete', reason: 'no_progress' });
  expect(app.server.requests.filter(({ toolChoice }) => toolChoice === 'auto').length).toBeLessThanOrEqual(4);
  expect(result.usage.steps).toBe(app.server.requests.length);
});

test.concurrent.each([
  ['reads', () => read(({ name }) => `about ${name}`)],
  ['repeatable writes', () => write(({ name }) => `ran ${name}`, { repeatable: true })],
])('B7: a cycle of three %s stops by the third round', async (_, tool) => {
  const { result, requests } = await run(({ index }) => call('tool', { name: 'ABC'[index % 3] }), { tool: tool() });
  expect(result.reason).toBe('no_progress');
  expect(requests.filter(({ toolChoice }) => toolChoice === 'auto').length).toBeLessThanOrEqual(9);
});

describe('B8: healthy repetition is never warned', () => {
  const times = (count, turn) => Array.from({ length: count }, (_, index) => turn(index)).flat();
  const names = times(30, (index) => `${'abcdef'[index % 6]}${'vwxyz'[index % 5]}lin`);
  let polls = 0;
  const absent = () => 'not found';
  const cases: [string, object, any[], string?][] = [
    ['thirty numeric ids', { get: read(absent) }, times(30, (id) => call('get', { id }))],
    [
      'thirty order codes',
      { get: read(({ id }) => `${id}: shipped`) },
      times(30, (id) => call('get', { id: `ORD-${id}` })),
    ],
    [
      'thirty names from the goal',
      { get: read(absent) },
      names.map((name) => call('get', { name })),
      `Check ${names.join(', ')}`,
    ],
    [
      'thirty phrases from a result',
      { list: read(() => names.map((name) => `the ${name}`)), get: read(absent) },
      [call('list'), ...names.map((name) => call('get', { name: `the ${name}` }))],
    ],
    [
      'enum values',
      { get: read(absent, { input: z.object({ name: z.enum(names) }) }) },
      names.map((name) => call('get', { name })),
    ],
    [
      'a poll whose answer changes',
      { poll: read(() => `${++polls}%`, { repeatable: true }) },
      times(12, () => call('poll')),
    ],
    [
      'a timed poll whose answer does not',
      { poll: read(() => 'pending', { pollEvery: '30s' }) },
      times(12, () => call('poll')),
    ],
    [
      'the same checks between edits',
      {
        edit: write(),
        build: read(() => 'built'),
        lint: read(() => 'clean'),
        shell: write(() => '', { repeatable: true }),
      },
      times(6, (index) => [
        call('edit', { text: `a ${names[index]}` }),
        call('build'),
        call('lint'),
        call('shell', { command: 'npm test' }),
      ]),
    ],
    [
      'paging',
      { list: read(({ cursor }) => ({ items: [names.indexOf(cursor)], next: names[names.indexOf(cursor) + 1] })) },
      names.map((cursor) => call('list', { cursor })),
    ],
  ];

  test.each(cases)('%s', async (_, tools, turns, goal = 'Go') => {
    const { result } = await runInProcess([...turns, 'Done.'], tools, { budget: { steps: 40 } }, {}, goal);
    expect(result).toMatchObject({ status: 'ok', usage: { toolCalls: turns.length } });
    expect(result.events.filter(({ type }) => type === 'progress_stalled')).toEqual([]);
  });

  test('a timed poll waits on a durable timer, and time bounds it', async () => {
    const poll = read(() => 'pending', { pollEvery: 300 });
    await using app = await startApp({
      script: () => call('poll'),
      agents: agentWith({ poll }, { budget: { time: '4s' } }),
    });
    const run = await app.start();
    expect(await run.result()).toMatchObject({ reason: 'budget', limit: 'time' });
    expect(poll.runs.length).toBeLessThanOrEqual(14);
    expect((await app.history(run.id)).events!.some((event) => event.timerFiredEventAttributes)).toBe(true);
  });
});

test.concurrent('a stalled run is warned, then handed to the stronger model', async () => {
  const strong = await startModelServer(['The stronger answer.']);
  const { result, requests } = await run(
    () => call('lookup'),
    { lookup: read() },
    { escalateTo: openaiModel('gpt-5', { baseURL: strong.url }) },
  );
  await strong.close();
  expect(requests).toHaveLength(4);
  expect(textIn(requests[3])).toContain('nothing new');
  expect(result).toMatchObject({ status: 'ok', output: 'The stronger answer.' });
});
