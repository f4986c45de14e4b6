import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent } from '../../src';
import { connect } from '../../src/client';
import { memoryStore } from '../../src/store/memory';
import { reply } from '../../src/testing';
import { afterFile, eventually, pendingOf, startApp, textOf } from '../support/harness';
import { all, names, obey, office } from './support';

let app;
beforeAll(async () => {
  app = await startApp({ script: obey, agents: office, eventsPerExecution: 20 });
  afterFile(() => app[Symbol.asyncDispose]());
});

let treeRun;
/** One ended run with sub-agents, which continued as new: its events as they were followed, and as read afterwards. */
const tree = () =>
  (treeRun ??= app
    .start('o1 clerk:p1,p2,p3+clerk:q1,q2 o2 o3')
    .then(async (run) => ({ run, followed: await all(run.events()), events: await all(run.events()) })));

test.concurrent('gives every event once, with a sub-agent’s between its start and its result', async () => {
  const { run, followed, events } = await tree();
  expect(textOf(await app.history(run.id))).toContain('carried');
  expect(names(followed).sort()).toEqual(names(events).sort());
  for (const list of [followed, events]) {
    for (const [id, steps] of [
      [run.id, 5],
      [`${run.id}.a2`, 4],
      [`${run.id}.a3`, 3],
    ]) {
      const own = list.filter(({ runId }) => runId === id);
      expect(own.map(({ seq }) => seq)).toEqual(own.map((_, index) => index + 1));
      expect(own.filter(({ type }) => type === 'model_replied')).toHaveLength(steps);
      expect([own[0].type, own.at(-1).type]).toEqual(['run_started', 'run_ended']);
    }
    const order = list.flatMap(({ runId, callId, type }) =>
      runId === `${run.id}.a2` ? 'child' : runId === run.id && callId === 'a2' ? type : [],
    );
    expect(order.join(' ')).toMatch(/^child_started( child)+ tool_ended$/);
  }
});

test.concurrent('resumes from the cursor of any event, adding nothing to history', async () => {
  const { run, events } = await tree();
  const { length } = (await app.history(run.id)).events;
  for (let index = 0; index < events.length; index += 5) {
    expect(names(await all(run.events({ cursor: events[index].cursor })))).toEqual(names(events.slice(index + 1)));
  }
  expect(await all(run.events({ cursor: events.at(-1).cursor }))).toEqual([]);
  expect((await app.history(run.id)).events).toHaveLength(length);
});

test.concurrent('opens at the latest events, and pages back to the first', async () => {
  const { run, events } = await tree();
  let seen = await all(run.events({ last: 5 }));
  expect(names(seen)).toEqual(names(events.slice(-5)));
  for (let page = seen; page.length > 0; seen = [...page, ...seen]) {
    page = await all(run.events({ before: seen[0].cursor, last: 11 }));
  }
  expect(names(seen)).toEqual(names(events));
  expect(names(await all(run.events({ cursor: seen[12].cursor })))).toEqual(names(events.slice(13)));
});

test.concurrent('refuses what is not a cursor of this run, and names a missing run', async () => {
  const { events } = await tree();
  const other = await app.start('o1');
  for (const options of [{ cursor: 'x' }, { cursor: events[0].cursor }, { last: -1 }, { tail: 1 }]) {
    await expect(all(other.events(options))).rejects.toMatchObject({ code: 'invalid_input' });
  }
  await expect(all(app.client.run('absent').events())).rejects.toMatchObject({ code: 'not_found' });
});

test.concurrent(
  'a waiting run is followed without polling queries, from its latest events, through a sub-agent’s approval',
  async () => {
    const client = await connect(app.settings);
    afterFile(() => client.close());
    const run = await client.start('lead', 'o1 clerk:refund1');
    const [{ requestId }] = await pendingOf(run);
    const sofar = await all(run.events({ follow: false }));
    const queries = jest.spyOn(client.temporal.workflowService, 'queryWorkflow');
    const seen: any[] = [];
    const following = (async () => {
      for await (const event of run.events({ last: 2 })) seen.push(event);
    })();
    await eventually(() => seen.length === 2);
    const looks = jest.spyOn(client.temporal.workflowService, 'describeWorkflowExecution');
    expect(queries).toHaveBeenCalled();
    queries.mockClear();
    await eventually(() => looks.mock.calls.length >= 14);
    // The sub-agent may yet record that its parent has heard it.
    expect(queries.mock.calls.length).toBeLessThanOrEqual(3);
    await run.approve(requestId, { by: 'on-call' });
    await following;
    expect(names(seen).sort()).toEqual(names((await all(run.events())).slice(sofar.length - 2)).sort());
  },
);

test.concurrent('a terminated run ends its events, and a signal ends the following', async () => {
  const run = await app.start('refund1');
  await pendingOf(run);
  expect((await all(run.events({ signal: AbortSignal.timeout(200) }))).map(({ type }) => type)).not.toContain(
    'run_ended',
  );
  const following = all(run.events());
  await app.client.temporal.workflow.getHandle(run.id).terminate();
  const ended = { type: 'run_ended', status: 'terminated', usage: { steps: 1 } };
  expect((await following).at(-1)).toMatchObject(ended);
  expect(await all(run.events({ last: 1 }))).toMatchObject([ended]);
});

test.concurrent('with no worker it says so, unless the run was terminated before any took it', async () => {
  await using idle = await startApp({ agents: office });
  await idle.stopWorker();
  const run = await idle.start();
  await expect(all(run.events())).rejects.toMatchObject({ code: 'no_worker' });
  await idle.client.temporal.workflow.getHandle(run.id).terminate();
  expect(await all(run.events())).toMatchObject([{ seq: 1, status: 'terminated' }]);
});

test.concurrent('a worker that is slow to answer is not taken for none', async () => {
  let delayMs = 0;
  const slow = {
    encode: async (payloads) => (await sleep(delayMs), (delayMs = 0), payloads),
    decode: async (payloads) => payloads,
  };
  await using busy = await startApp({ script: obey, agents: office, dataConverter: { payloadCodecs: [slow] } });
  const { id } = await busy.start('o1');
  const client = await connect({ ...busy.settings, dataConverter: undefined });
  afterFile(() => client.close());
  await client.run(id).result();
  delayMs = 5500;
  expect(await client.run(id).status()).not.toHaveProperty('partial');
  expect(delayMs).toBe(0);
});

const WORDS = Array.from({ length: 30 }, (_, index) => `word${index}`).join(' ');
const writer = (model) => ({ writer: defineAgent({ model, instructions: 'Write.' }) });
function watchedStore(fails = false) {
  const store = memoryStore();
  const writes: unknown[] = [];
  const put = async (run, name, bytes, options) => {
    if (name === 'live' && writes.push(options) && fails) throw new Error('The disk is full');
    return store.put(run, name, bytes, options);
  };
  return { store: { ...store, put }, writes };
}

test.concurrent('live text arrives in pieces, and is discarded when the call is retried', async () => {
  const { store, writes } = watchedStore();
  const seen: any[] = [];
  const shown = (text) => eventually(() => seen.some((event) => event.text?.startsWith(text)));
  let attempts = 0;
  const agents = (model) =>
    writer({
      ...model,
      async generate(_, { onText }) {
        const text = attempts++ === 0 ? 'False start' : 'Second';
        onText(text);
        await shown(text);
        if (attempts === 1) return { kind: 'fault', fault: 'transient', message: 'Reset', retryAfterMs: 1 };
        onText(' try');
        return { kind: 'reply', finish: 'complete', message: { role: 'assistant', text: 'Second try', calls: [] } };
      },
    });
  await using live = await startApp({ agents, store });
  const run = await live.start();
  for await (const event of run.events({ text: true })) seen.push(event);
  expect(seen).toMatchObject([
    { type: 'run_started' },
    { type: 'text_delta', text: 'False start', offset: 0, step: 1, runId: run.id },
    { type: 'text_discarded' },
    { type: 'attempt_failed' },
    { type: 'text_delta', text: 'Second', offset: 0 },
    { type: 'text_delta', text: ' try', offset: 6 },
    { type: 'model_replied' },
    ...seen.slice(7, -1),
    { type: 'run_ended', status: 'ok' },
  ]);
  expect(textOf(await live.history(run.id))).not.toContain('False start');
  expect(writes).toEqual(Array(4).fill({ durable: false }));
});

test.concurrent(
  'live text costs a quick reply no write, and a store that refuses it does not touch the run',
  async () => {
    const { store, writes } = watchedStore(true);
    await using live = await startApp({
      agents: writer,
      store,
      script: ['Quick.', reply(WORDS, { chunkDelayMs: 20 })],
    });
    await (await live.start()).result();
    await sleep(300);
    expect(writes).toEqual([]);
    expect(await (await live.start()).result()).toMatchObject({ output: WORDS, usage: { retries: 0 } });
    expect(writes.length).toBeGreaterThan(0);
    expect(writes.length).toBeLessThan(15);
  },
);
