import { z } from 'zod';
import { aside, call, fault } from '../../src/testing';
import { eventually, pendingOf, startApp, textOf } from '../support/harness';
import { agentWith, asides, lastText, LIFTED, page, pages, steps, textIn, tool } from './agents';
import { prose, SUMMARY } from './transcript';

const LOW = { compaction: { threshold: 2000, keepSteps: 1 } };

async function executionsOf(app, id) {
  const histories: any[] = [];
  for (let runId; histories.length === 0 || runId;) {
    histories.push(await app.client.temporal.workflow.getHandle(id, runId).fetchHistory());
    runId = histories.at(-1).events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  }
  return histories;
}

describe('artifacts', () => {
  test.concurrent.each([3, 30])(
    'F1 a result of %i MB runs once, is previewed, and can be searched and paged',
    async (mb) => {
      const half = mb * 500_000;
      const dump = jest.fn(() => `${prose(half)}the needle is 42${prose(half)}`);
      const script = [
        call('dump'),
        call('read_artifact', { id: 'a1', search: 'needle' }),
        call('read_artifact', { id: 'a1', offset: half }),
        'Done.',
      ];
      await using app = await startApp({ script, agents: agentWith({ dump: tool('read', dump, { timeout: '60s' }) }) });
      const run = await app.start();
      expect(await run.result()).toMatchObject({ status: 'ok' });
      const [preview, found, paged] = steps(app).slice(1).map(lastText);
      expect(dump).toHaveBeenCalledTimes(1);
      expect(preview).toMatch(/characters cut: read_artifact a1/);
      expect(found).toContain('the needle is 42');
      expect(paged).toMatch(/^the needle is 42[a-z ]+\n\[\d+-\d+ of \d+ characters; next offset \d+\]$/);
      expect(Math.max(preview.length, paged.length)).toBeLessThanOrEqual(8000);
      expect(textOf(await app.history(run.id)).length).toBeLessThan(100_000);
    },
  );

  test.concurrent('a view hides the whole, which only this run and its follow-ups can read', async () => {
    const secret = tool('read', () => ({ code: 'swordfish' }), { view: () => 'One code.' });
    const read = (id) => call('read_artifact', { id });
    const script = [call('secret'), 'Seen.', read('a1'), 'Read.', [read('a1'), read('a2'), read('../a1')], 'None.'];
    await using app = await startApp({ script, agents: agentWith({ secret }) });
    const first = await app.start();
    await first.result();
    await (await app.start('Read it.', { after: first.id })).result();
    await (await app.start('Read it.')).result();
    const [, viewed, , followed, , stranger] = steps(app);
    expect(lastText(viewed)).toBe('One code.\n[whole result: artifact a1]');
    expect(lastText(followed)).toContain('swordfish');
    expect(textIn(stranger).match(/no artifact with that id/g)).toHaveLength(3);
  });

  test.concurrent('a summarised result is still readable, on a new worker too', async () => {
    const waves = [0, 16, 32].map((from) => pages(48).slice(from, from + 16));
    const script = [...waves, 'Done.', call('read_artifact', { id: 'a2', search: 'end of' }), 'Read.'];
    const withSummaries = (request) => (request.toolChoice === 'none' ? SUMMARY : script[request.index]);
    const agents = agentWith({ page }, { compaction: { threshold: 1000, keepSteps: 1 } });
    await using app = await startApp({ script: withSummaries, agents });
    const first = await app.start();
    await first.result();
    expect(textIn(steps(app).at(-1))).toMatch(/artifacts a1 to a\d\d/);
    await app.startWorker();
    await (await app.start('And page 2?', { after: first.id })).result();
    expect(lastText(steps(app).at(-1))).toContain('end of 2');
  });

  test.concurrent(
    'F4 cuts through emoji among parallel results leave every request well-formed and paired',
    async () => {
      const emoji = tool('read', ({ n }) => `${'x'.repeat(n)}${'😀'.repeat(6000)}`);
      const wave = (from) => [0, 1, 2, 3].map((n) => call('emoji', { n: from + n }));
      const script = [wave(0), wave(4), wave(8), 'Done.'];
      await using app = await startApp({
        script,
        agents: agentWith({ emoji }),
        modelOptions: { contextWindow: 16_000 },
      });
      expect(await (await app.start()).result()).toMatchObject({ status: 'ok' });
      // The server refuses lone surrogates and unanswered calls.
      app.server.assertDone();
      expect(textIn(steps(app).at(-1)).match(/😀\n\[\d+ characters cut/g)!.length).toBeGreaterThanOrEqual(4);
    },
  );
});

describe('summaries', () => {
  const note = tool('read', ({ n }) => `Fact ${n}: ${prose(150)}`);
  const notes = Array.from({ length: 5 }, (_, step) =>
    [0, 1, 2, 3, 4, 5, 6, 7].map((n) => call('note', { n: step * 8 + n })),
  );
  const agents = agentWith({ note }, { compaction: { threshold: 600, keepSteps: 1 } });

  test.concurrent('they are versioned, charged, and sent with the same prefix', async () => {
    const script = (request) => (request.toolChoice === 'none' ? SUMMARY : (notes[request.index] ?? 'Done.'));
    const events: any[] = [];
    await using app = await startApp({ script, agents, onEvent: (event) => events.push(event) });
    const { usage } = await (await app.start('Count the facts.')).result();
    expect(textIn(steps(app).at(-1))).toMatch(/^Count the facts.*version [2-9].*read the ledgers/s);
    expect(asides(app)[0]).toMatchObject({ instructions: 'Work.', tools: steps(app)[0].tools });

    await eventually(() => events.some(({ type }) => type === 'run_ended'));
    const replies = events.filter(({ type }) => type === 'model_replied');
    expect(replies).toHaveLength(app.server.requests.length);
    expect(usage).toMatchObject({ steps: 6, inputTokens: replies.reduce((sum, event) => sum + event.inputTokens, 0) });
    expect(Math.min(...Object.values<number>(replies.at(-1).context))).toBeGreaterThan(0);
  });

  test.concurrent.each([500, 'empty', 'length'] as const)(
    'F5 after %s, nothing is lost and the run goes on',
    async (how) => {
      const script = (request) => (request.toolChoice === 'none' ? fault(how) : (notes[request.index] ?? 'Done.'));
      await using app = await startApp({ script, agents });
      expect(await (await app.start()).result()).toMatchObject({ status: 'ok', usage: { retries: 0 } });
      expect(asides(app).length).toBeGreaterThan(0);
      expect(textIn(steps(app).at(-1)).match(/Fact \d+/g)).toHaveLength(40);
    },
  );
});

describe('overflow', () => {
  const refusing = (chars, turns) => {
    let played = 0;
    return (request) => {
      if (JSON.stringify(request.messages).length > chars) return fault('overflow');
      return request.toolChoice === 'none' ? SUMMARY : turns[played++];
    };
  };

  test.concurrent('E4 the context shrinks until it fits, and no request is sent twice', async () => {
    await using app = await startApp({ script: refusing(9000, [...pages(8), 'Done.']), agents: agentWith({ page }) });
    expect(await (await app.start('Read on.')).result()).toMatchObject({ status: 'ok', usage: { toolCalls: 8 } });
    const sent = app.server.requests.map(({ messages }) => JSON.stringify(messages));
    expect(sent.some(({ length }) => length > 9000)).toBe(true);
    expect(new Set(sent).size).toBe(sent.length);
    expect(textIn(steps(app).at(-1))).toMatch(/^Read on.*end of 8/s);
  });

  test.concurrent('E4 an input that can never fit fails after one request, naming the remedy', async () => {
    await using app = await startApp({ script: refusing(9000, []), agents: agentWith({ page }) });
    const result = await (await app.start(prose(20_000))).result();
    expect(result).toMatchObject({ reason: 'model_error', message: expect.stringContaining('Shorten the input') });
    expect(app.server.requests).toHaveLength(1);
  });
});

describe('length', () => {
  test.concurrent(
    'F2 100 steps of 5 KB on a 400 KB prompt complete, with a small history',
    async () => {
      const agents = agentWith({ page }, { instructions: prose(400_000), budget: LIFTED });
      await using app = await startApp({ script: [...pages(100), 'Done.'], agents });
      const run = await app.start();
      expect(await run.result()).toMatchObject({ status: 'ok', usage: { steps: 101, toolCalls: 100 } });
      expect(textOf(await app.history(run.id)).length).toBeLessThan(1_000_000);
    },
    180_000,
  );

  test.concurrent('F3 continuing as new keeps the budget, the ledger and the transcript', async () => {
    const pay = jest.fn(() => 'Paid.');
    const script = [call('pay', { order: 1 }), ...pages(10), call('pay', { order: 1 }), ...pages(10), aside(SUMMARY)];
    const agents = agentWith({ page, pay: tool('write', pay) }, { ...LOW, budget: { steps: 16 } });
    await using app = await startApp({ script, agents, eventsPerExecution: 30 });
    const run = await app.start('Pay once.');
    const result = await run.result();
    expect(result).toMatchObject({
      reason: 'budget',
      limit: 'steps',
      usage: { steps: 16 },
      effects: [{ tool: 'pay' }],
    });
    expect(pay).toHaveBeenCalledTimes(1);
    expect(textIn(steps(app).at(-1))).toMatch(/^Pay once/);
    expect(Math.max(...steps(app).map((request) => textIn(request).length))).toBeLessThan(12_000);
    expect((await executionsOf(app, run.id)).length).toBeGreaterThan(3);
  });

  test.concurrent('D8 messages and decisions that race with continue-as-new are each applied once', async () => {
    const paid: number[] = [];
    const pay = tool('write', ({ n }) => void paid.push(n), { needsApproval: true });
    const rounds = [1, 2, 3, 4];
    const script = ({ index }) => (index < rounds.length ? call('pay', { n: index + 1 }) : 'Done.');
    await using app = await startApp({ script, agents: agentWith({ pay }), eventsPerExecution: 1 });
    const run = await app.start();
    const handle = app.client.temporal.workflow.getHandle(run.id);
    for (const n of rounds) {
      const { requestId } = await eventually(async () =>
        (await run.status()).pending.find(({ input }) => input.n === n),
      );
      // The decision ends the step, so whatever follows it arrives as the execution closes.
      await handle.signal('approve', { requestId, by: 'on-call' });
      if (n === rounds.length) break;
      const message = { text: `Note ${n}.`, id: `m${n}` };
      await Promise.all([
        run.send(message),
        handle.signal('message', message),
        run.approve(requestId, { by: 'on-call' }),
      ]);
      await run.send(message);
    }
    expect(await run.result()).toMatchObject({ status: 'ok' });
    expect(paid).toEqual(rounds);
    expect(textIn(steps(app).at(-1)).match(/Note \d/g)).toEqual(rounds.slice(0, -1).map((n) => `Note ${n}`));
    expect((await executionsOf(app, run.id)).length).toBeGreaterThan(3);
  });

  test.concurrent('D8 a request that is open across executions can still be approved', async () => {
    const pay = jest.fn(() => 'Paid.');
    const agents = agentWith({ pay: tool('write', pay, { needsApproval: true }) });
    await using app = await startApp({ script: [call('pay'), 'Done.'], agents, eventsPerExecution: 1 });
    const run = await app.start();
    const [{ requestId }] = await pendingOf(run);
    for (let n = 0; n < 8; n++) await run.send(`Note ${n}.`);
    expect((await executionsOf(app, run.id)).length).toBeGreaterThan(1);
    await run.approve(requestId, { by: 'on-call' });
    expect(await run.result()).toMatchObject({ status: 'ok', effects: [{ approvedBy: 'on-call' }] });
    expect(textIn(steps(app).at(-1)).match(/Note \d/g)).toHaveLength(8);
  });
});

describe('F6 past a fixed limit', () => {
  const nested = (depth) => JSON.parse(`${'{"a":'.repeat(depth)}1${'}'.repeat(depth)}`);

  test.concurrent('an input that is too large or too deep is refused before any model call', async () => {
    await using app = await startApp({ agents: agentWith({}, { input: z.any() }) });
    const refusal = (input) => app.start(input).then(async (run) => (await run.result()).message, String);
    expect(await refusal(prose(1_100_000))).toMatch(/1,?000,?000/);
    expect(await refusal(nested(100))).toMatch(/64/);
    expect(app.server.requests).toEqual([]);
  });

  test.concurrent(
    'a huge result, deep arguments and too many calls each go back to the model, naming the limit',
    async () => {
      const look = jest.fn(() => 'Seen.');
      const tools = { look: tool('read', look), dump: tool('read', () => 'x'.repeat(64_000_001), { timeout: '60s' }) };
      const flood = Array.from({ length: 129 }, (_, n) => call('look', { n }));
      await using app = await startApp({
        script: [call('dump'), call('look', nested(100)), flood, 'Done.'],
        agents: agentWith(tools),
      });
      expect(await (await app.start()).result()).toMatchObject({ status: 'ok' });
      const told = steps(app).slice(1).map(lastText);
      expect(told).toEqual([/limit is 64000000/, /64/, /128/].map((limit) => expect.stringMatching(limit)));
      expect(look).not.toHaveBeenCalled();
    },
  );
});
