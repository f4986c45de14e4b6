import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { getEventListeners, once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createParser } from 'eventsource-parser';
import { connect } from '../../src/client';
import { freePort } from '../../src/dev/process';
import { createHandler, RIGHTS } from '../../src/server';
import { toSegment } from '../../src/server/run-path';
import * as schemas from '../../src/server/schemas';
import { afterFile, eventually, scratchFolder, textOf } from '../support/harness';
import { type Shop, startShop } from './support';

let shop: Shop;
beforeAll(async () => void (shop = await startShop()));

const DIST = join(__dirname, '../../dist');

function loopwright(args: string[], options = {}) {
  const child = spawn(process.execPath, [join(DIST, 'cli/main.js'), ...args], { env: process.env, ...options });
  const seen = { child, output: '', exit: once(child, 'close').then(([code]) => code) };
  afterFile(() => (child.kill(), seen.exit));
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (seen.output += chunk));
  return seen;
}

/** Fills with a stream's messages as they come. */
function listen(response: Response) {
  const messages: any[] = [];
  const parser = createParser({ onEvent: ({ id, event, data }) => messages.push({ id, event, ...JSON.parse(data) }) });
  const sink = new WritableStream({ write: (chunk) => parser.feed(chunk) });
  const ended = response.body!.pipeThrough(new TextDecoderStream()).pipeTo(sink);
  return { messages, all: ended.catch(() => {}).then(() => messages) };
}

test.concurrent('a run is started, listed, approved and read, in the shapes that the document gives', async () => {
  const id = await shop.start('refund');
  // Parsing drops the fields that a schema lacks.
  async function read(path, schema, status = 200, init = {}) {
    const reply = await shop.ask(path, init);
    expect(reply).toEqual({ status, body: schema.parse(reply.body) });
    return reply.body;
  }
  expect(await read(`/runs/${id}/result`, schemas.status, 202)).toMatchObject({ state: 'waiting' });
  await eventually(async () => (await read('/pending', schemas.inbox)).requests.some(({ runId }) => runId === id));
  const body = { requestId: 'r1' };
  expect(await read(`/runs/${id}/approve`, schemas.receipt, 200, { body })).toMatchObject({ applied: true });
  expect(await read(`/runs/${id}/result`, schemas.result)).toMatchObject({ status: 'ok', output: 'Done.' });
  expect(await read(`/runs/${id}/approve`, schemas.receipt, 200, { body })).toMatchObject({ applied: false });
  expect((await read(`/runs/${id}/reject`, schemas.problem, 409, { body })).error.message).toMatch(/by on-call/);
  expect(await read(`/runs/${id}`, schemas.status)).toMatchObject({ state: 'ended' });
  expect(await read(`/runs/${id}/artifacts/a1?offset=6&limit=2`, schemas.artifact)).toMatchObject({ text: 'o1' });
  await eventually(async () =>
    (await read('/runs?agent=support&status=ok&limit=1000', schemas.runList)).runs.some((run) => run.id === id),
  );
  const [stats] = (await shop.ask('/stats?agent=support&since=1h')).body.agents;
  expect(schemas.agentStats.parse(stats)).toEqual(stats);
});

test.concurrent('with no worker, a status is partial, a message is queued, and events say what to do', async () => {
  const id = randomUUID();
  const run = await shop.client.temporal.workflow.start('agentRun', {
    workflowId: id,
    taskQueue: id,
    args: [{ agent: 'support', input: 'answer' }],
  });
  const replies = [
    shop.ask(`/runs/${id}`),
    shop.ask(`/runs/${id}/messages`, { body: { text: 'Hi' } }),
    shop.ask(`/runs/${id}/events`),
  ];
  expect(await Promise.all(replies)).toMatchObject([
    { status: 200, body: { partial: true } },
    { status: 202, body: { queued: true } },
    { status: 503, body: { error: { code: 'no_worker', message: expect.stringContaining('loopwright worker') } } },
  ]);
  await run.terminate();
});

test.concurrent('a key starts one run, and is refused for another request', async () => {
  const start = (input) => shop.ask('/runs', { body: { agent: 'support', input }, headers });
  const headers = { 'idempotency-key': randomUUID() };
  const [first, second] = await Promise.all([start('answer'), start('answer')]);
  expect(first.status).toBe(202);
  expect(second).toEqual(first);
  expect(await start('answer again')).toMatchObject({ status: 409, body: { error: { code: 'id_in_use' } } });
});

test.concurrent("a run joins its caller's trace", async () => {
  const traceparent = `00-${'ab'.repeat(16)}-${'cd'.repeat(8)}-01`;
  const { body } = await shop.ask('/runs', { body: { agent: 'support', input: 'answer' }, headers: { traceparent } });
  expect(textOf(await shop.history(body.id))).toContain(traceparent);
});

test.concurrent.each(['a/b/result', '.', '..', '~..', '%2F 100% ?#+&', 'line\nbreak', 'ü🙂\\'])(
  'the id %j works in a path',
  async (id) => {
    await shop.start('answer', { id });
    expect(await shop.ask(`/runs/${toSegment(id)}/result`)).toMatchObject({ status: 200, body: { status: 'ok' } });
    expect((await listen(await shop.send(`/runs/${toSegment(id)}/events?last=1`)).all)[0].runId).toBe(id);
  },
);

const valid = { agent: 'support', input: 'answer' };
test.concurrent.each([
  ['/runs', { body: '{"agent":' }, 400, /JSON/],
  ['/runs', { body: [] }, 400, /object/],
  ['/runs', { method: 'POST' }, 400, /JSON/],
  ['/runs', { body: { agent: 'support' } }, 400, /input/],
  ['/runs', { body: { ...valid, priority: 1 } }, 400, /priority/],
  ['/runs', { body: { ...valid, budget: { steps: 0 } } }, 400, /budget.steps/],
  ['/runs', { body: { ...valid, agent: 'constructor' } }, 400, /agents are support, clerk, triage/],
  ['/runs', { body: { agent: 'triage', input: { topic: 7 } } }, 400, /topic/],
  ['/runs', { body: `{"agent":"support","input":${'['.repeat(1e5)}${']'.repeat(1e5)}}` }, 400, /nest/],
  ['/runs', { body: { ...valid, id: 'x' }, headers: { 'idempotency-key': 'k' } }, 400, /not both/],
  ['/runs', { body: valid, headers: { 'content-type': 'text/plain' } }, 415, /application\/json/],
  ['/runs', { body: { ...valid, input: 'x'.repeat(1_100_000) } }, 413, /1048576 bytes/],
  ['/runs?limit=0', {}, 400, /limit/],
  ['/runs?state=ok', {}, 400, /state/],
  ['/runs?cursor=nonsense', {}, 400, /cursor/],
  ['/stats?since=whenever', {}, 400, /since/],
  ['/runs/none', {}, 404, /no run "none"/],
  ['/runs/%E0%A4', {}, 404, /no run/],
  [`/runs/${'x'.repeat(2000)}`, {}, 404, /long/],
  ['/runs/none/result', {}, 404, /no run/],
  ['/runs/none/events?text=true', {}, 404, /no run/],
  ['/runs/none/cancel', { body: {} }, 404, /no run/],
  ['/nothing', {}, 404, /openapi.json/],
])('bad request %# is refused in JSON', async (path, init, status, message) => {
  expect(await shop.ask(path, init)).toEqual({
    status,
    body: { error: { code: expect.any(String), message: expect.stringMatching(message) } },
  });
});

test.concurrent('a body with no declared length is read, and limited too', async () => {
  const chunked = await fetch(`${shop.url}/api/runs`, {
    method: 'POST',
    headers: { authorization: `Bearer ${shop.tokenOf()}`, 'content-type': 'application/json' },
    body: new Blob(['\ufeff', JSON.stringify(valid), '\r\n']).stream(),
    duplex: 'half',
  });
  expect(chunked.status).toBe(202);

  const handle = createHandler({ client: shop.client, tokens: shop.tokens });
  const endless = new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(65_536)) });
  const headers = { authorization: `Bearer ${shop.tokenOf()}`, 'content-type': 'application/json' };
  const response = await handle(
    new Request(`${shop.url}/api/runs`, { method: 'POST', headers, body: endless, duplex: 'half' }),
  );
  expect(response.status).toBe(413);
});

test.concurrent('waiting for a result gives up in time, and a cancelled run has none', async () => {
  const id = await shop.start('hang');
  for (const wait of [0, 1]) {
    expect(await shop.ask(`/runs/${id}/result?wait=${wait}`)).toMatchObject({
      status: 202,
      body: { state: 'running' },
    });
  }
  expect((await shop.send(`/runs/${id}/cancel`, { method: 'POST' })).status).toBe(202);
  expect(await shop.ask(`/runs/${id}/result`)).toMatchObject({ status: 410, body: { error: { code: 'cancelled' } } });
});

test.concurrent('events resume from Last-Event-ID, with none lost or repeated', async () => {
  const id = await shop.settle('refund');
  const early = await listen(await shop.send(`/runs/${id}/events?follow=false`)).all;
  expect(early.pop()).toEqual({ event: 'end' });
  const resume = (from) => shop.send(`/runs/${id}/events?last=1`, { headers: { 'last-event-id': from.id } });

  // Nothing happens while the run waits, so the stream opens with a keep-alive.
  const quiet = await resume(early.at(-1));
  const raw = quiet.clone().text();
  await shop.ask(`/runs/${id}/approve`, { body: { requestId: 'r1' } });
  const events = [...early, ...(await listen(quiet).all).slice(0, -1)];
  expect(await raw).toMatch(/^: keep-alive\n\n/);
  expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index + 1));
  expect(events.at(-1)).toMatchObject({ type: 'run_ended', status: 'ok' });
  await eventually(async () => (await resume(events.at(-1))).status === 204);
});

test.concurrent('a server without the store gives events, and says that it has no text', async () => {
  const id = await shop.settle('answer');
  const client = await connect({ ...shop.settings, store: join(scratchFolder(), 'none') });
  afterFile(() => client.close());
  const request = new Request(`${shop.url}/api/runs/${id}/events?text=true`, {
    headers: { authorization: `Bearer ${shop.tokenOf()}` },
  });
  const messages = await listen(await createHandler({ client, tokens: shop.tokens })(request)).all;
  expect(messages[0]).toMatchObject({
    event: 'text_unavailable',
    message: expect.stringContaining('LOOPWRIGHT_STORE'),
  });
  expect(messages.slice(-2)).toMatchObject([{ type: 'run_ended' }, { event: 'end' }]);
});

test.concurrent('a stream stops asking Temporal once its reader has gone', async () => {
  const id = await shop.settle('refund');
  const describe = jest.spyOn(shop.client.temporal.workflowService, 'describeWorkflowExecution');
  const looks = () => describe.mock.calls.filter(([request]: any) => request.execution.workflowId === id).length;
  const leaving = new AbortController();
  listen(await shop.send(`/runs/${id}/events?text=true`, { signal: leaving.signal }));
  await shop.send(`/runs/${id}/events?text=true`, { method: 'HEAD' });
  await eventually(() => looks() > 8);
  leaving.abort();
  await expect(
    eventually(async () => {
      const before = looks();
      await sleep(1200);
      return looks() === before;
    }, 20_000),
  ).resolves.toBe(true);
});

test.concurrent('following a run does not pile up listeners on its signal', async () => {
  const { signal } = new AbortController();
  const counts: number[] = [];
  for await (const _ of shop.client.run(await shop.start('wander')).events({ signal }))
    counts.push(getEventListeners(signal, 'abort').length);
  expect(Math.max(...counts)).toBe(0);
});

test.concurrent("the OpenAPI document has the validating schemas, the rights and each agent's input", async () => {
  const { body: document } = await shop.ask('/openapi.json');
  const { Approval, Start } = document.components.schemas;
  expect(document.paths['/api/runs/{id}/approve'].post.security).toEqual([{ token: ['approve'] }]);
  expect(Object.keys(Approval.properties)).toEqual(['requestId', 'input', 'message', 'budget', 'resolve']);
  expect(Approval).toMatchObject({ required: ['requestId'], additionalProperties: false });
  expect(Start.oneOf.at(-1).properties).toMatchObject({ agent: { const: 'triage' }, input: { required: ['topic'] } });
  for (const [, name] of JSON.stringify(document).matchAll(/"#\/components\/schemas\/(\w+)"/g)) {
    expect(document.components.schemas).toHaveProperty(name);
  }
});

test.concurrent('loopwright dev prints a link to the console, with a token that works', async () => {
  const cwd = scratchFolder();
  const library = JSON.stringify(join(DIST, 'index.js'));
  writeFileSync(
    join(cwd, 'agents.cjs'),
    `const { defineAgent, openaiModel } = require(${library});
    exports.agents = { support: defineAgent({ model: openaiModel('scripted', { baseURL: '${shop.server.url}' }), instructions: 'Help.' }) };`,
  );
  const dev = loopwright(['dev', 'agents.cjs', '--port', `${await freePort()}`, '--ui-port', `${await freePort()}`], {
    cwd,
  });
  const [, url, token] = await eventually(() => /Console +(\S+)\/#token=(\S+)\s/.exec(dev.output));
  expect((await fetch(`${url}/api/session`)).status).toBe(401);
  const session = await fetch(`${url}/api/session`, { headers: { authorization: `Bearer ${token}` } });
  expect(await session.json()).toMatchObject({
    name: 'dev',
    rights: RIGHTS,
    temporalUi: expect.stringMatching(/^http:/),
  });
  dev.child.kill('SIGINT');
  expect(await dev.exit).toBe(0);
});

test.concurrent('loopwright serve needs a token, never prints it, and stops with a stream open', async () => {
  const token = shop.tokenOf();
  const run = (tokens) => loopwright(['serve', '--port', '0'], { env: { ...process.env, LOOPWRIGHT_TOKENS: tokens } });
  const [bare, server, id] = [run(''), run(`on-call:read:${token}`), await shop.settle('refund')];
  expect(await bare.exit).not.toBe(0);
  expect(bare.output).toContain('LOOPWRIGHT_TOKENS');

  const [url] = await eventually(() => /http:\/\/127\.0\.0\.1:\d+/.exec(server.output));
  const { messages } = listen(
    await fetch(`${url}/api/runs/${id}/events`, { headers: { authorization: `Bearer ${token}` } }),
  );
  await eventually(() => messages.length);
  server.child.kill('SIGTERM');
  expect(await server.exit).toBe(0);
  expect(server.output).not.toContain(token);
});
