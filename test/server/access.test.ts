import { randomBytes, randomUUID } from 'node:crypto';
import { createHandler } from '../../src/server';
import { createApp } from '../../src/server/app';
import { readTokens } from '../../src/server/callers';
import { type Shop, startShop } from './support';

let shop: Shop;
beforeAll(async () => void (shop = await startShop({ encryptionKeys: randomBytes(32).toString('base64') })));

const refusal = (status, code, message = /./) => ({
  status,
  body: { error: { code, message: expect.stringMatching(message) } },
});

/** A route that is not listed here fails the test below. */
const RIGHT_OF = {
  'GET /': 'none',
  'GET /console.js': 'none',
  'GET /style.css': 'none',
  'GET /icon.svg': 'none',
  'GET /api/session': 'any',
  'GET /api/openapi.json': 'any',
  'GET /api/runs': 'read',
  'GET /api/stats': 'read',
  'GET /api/pending': 'read',
  'GET /api/runs/:id': 'read',
  'GET /api/runs/:id/result': 'read',
  'GET /api/runs/:id/events': 'read',
  'GET /api/runs/:id/artifacts/:artifact': 'read',
  'POST /api/runs': 'start',
  'POST /api/runs/:id/approve': 'approve',
  'POST /api/runs/:id/reject': 'approve',
  'POST /api/runs/:id/messages': 'approve',
  'POST /api/runs/:id/cancel': 'approve',
  'POST /codec/encode': 'decode',
  'POST /codec/decode': 'decode',
  'OPTIONS /codec/encode': 'decode',
  'OPTIONS /codec/decode': 'decode',
};

test('every route refuses a missing, wrong or weaker credential, and another site', async () => {
  const { routes } = createApp({ client: shop.client, tokens: shop.tokens });
  const found = [...new Set(routes.map(({ method, path }) => `${method} ${path}`))].filter((at) => at !== 'ALL /*');
  expect(found.toSorted()).toEqual(Object.keys(RIGHT_OF).toSorted());

  for (const route of found.filter((at) => RIGHT_OF[at] !== 'none')) {
    const [method, path] = route.replace(':id', 'no-such%0A%2Frun').replace(':artifact', 'a1').split(' ');
    const right = RIGHT_OF[route];
    const token = shop.tokenOf();
    const status = async (headers, query = '') =>
      (
        await fetch(shop.url + path + query, {
          method,
          headers: { 'content-type': 'application/json', ...headers },
          body: method === 'POST' ? '{}' : undefined,
        })
      ).status;
    const as = (name?) => ({ authorization: `Bearer ${shop.tokenOf(name)}` });
    expect({
      route,
      missing: await status({}),
      empty: await status({ authorization: 'Bearer ' }),
      wrong: await status({ authorization: `Bearer ${token.slice(0, -1)}` }),
      inQuery: await status({}, `?token=${token}&access_token=${token}`),
      weaker: right === 'any' ? 403 : await status(as(`no-${right}`)),
      crossSite: await status({ ...as(), 'sec-fetch-site': 'cross-site' }),
      sameSite: await status({ ...as(), 'sec-fetch-site': 'same-site' }),
      otherOrigin: await status({ ...as(), origin: 'http://other.example' }),
      letsIn: ![401, 403, 500].includes(
        await status({ ...as(right === 'any' ? 'only-start' : `only-${right}`), origin: shop.url }),
      ),
    }).toEqual({
      route,
      missing: 401,
      empty: 401,
      wrong: 401,
      inQuery: 401,
      weaker: 403,
      crossSite: 403,
      sameSite: 403,
      otherOrigin: 403,
      letsIn: true,
    });
  }
});

test('a name comes from the credential, and one in the body is refused', async () => {
  const id = await shop.settle('refund');
  for (const [verb, body] of Object.entries({
    approve: { requestId: 'r1' },
    reject: { requestId: 'r1' },
    messages: { text: 'Hi' },
  })) {
    expect(await shop.ask(`/runs/${id}/${verb}`, { body: { ...body, by: 'finance' } })).toEqual(
      refusal(400, 'invalid_input', /credential/),
    );
  }
  await shop.ask(`/runs/${id}/messages`, { as: 'only-approve', body: { text: 'Be brief.' } });
  await shop.ask(`/runs/${id}/approve`, { as: 'only-approve', body: { requestId: 'r1' } });
  expect((await shop.ask(`/runs/${id}/result`)).body.effects).toMatchObject([{ approvedBy: 'only-approve' }]);
  expect(JSON.stringify(shop.server.requests.at(-1)!.messages)).toContain('only-approve says: Be brief.');
});

test('a budget is set or added only with the budget right', async () => {
  const body = { agent: 'support', input: 'wander', budget: { steps: 'unlimited' } };
  expect(await shop.ask('/runs', { as: 'no-budget', body })).toEqual(refusal(403, 'forbidden', /budget right/));

  const id = await shop.settle('wander', { budget: { steps: 2 }, onIncomplete: 'wait' });
  const more = { requestId: 'r1', budget: { steps: 5 } };
  expect(await shop.ask(`/runs/${id}/approve`, { as: 'no-budget', body: more })).toEqual(
    refusal(403, 'forbidden', /budget right/),
  );
  expect((await shop.ask(`/runs/${id}`)).body).toMatchObject({ state: 'waiting', limits: { steps: 2 } });
  await shop.ask(`/runs/${id}/approve`, { body: more });
  expect((await shop.ask(`/runs/${id}`)).body.limits.steps).toBe(7);
});

test("a caller who may only start learns nothing of another's run", async () => {
  const body = { agent: 'support', input: 'answer' };
  const headers = { 'idempotency-key': randomUUID() };
  const { id } = (await shop.ask('/runs', { body, headers })).body;
  for (const reach of [{ after: id }, { id }, { id: 'unused' }]) {
    expect(await shop.ask('/runs', { as: 'only-start', body: { ...body, ...reach } })).toEqual(
      refusal(403, 'forbidden', /read right/),
    );
  }
  const own = await shop.ask('/runs', { as: 'only-start', body, headers });
  expect(own).toEqual({ status: 202, body: { id: expect.not.stringContaining(id) } });
});

test('no route reaches a workflow that is not an agent run', async () => {
  const workflowId = randomUUID();
  const payroll = await shop.client.temporal.workflow.start('payroll', { workflowId, taskQueue: randomUUID() });
  const bodies = { approve: { requestId: 'r1' }, reject: { requestId: 'r1' }, messages: { text: 'Hi' }, cancel: {} };
  for (const route of Object.keys(RIGHT_OF).filter((at) => at.includes(':id'))) {
    const path = route.split('/api')[1].replace(':id', workflowId).replace(':artifact', 'a1');
    expect(await shop.ask(path, { body: bodies[path.split('/').at(-1)!] })).toEqual(refusal(404, 'not_found'));
  }
  await payroll.terminate();
});

test("a host's own sign-in, under its base path", async () => {
  const logs: unknown[] = [];
  const handle = createHandler({
    client: shop.client,
    basePath: '/ops/agents/',
    logger: { error: (fields) => logs.push(fields) } as any,
    async authenticate(request) {
      const cookie = request.headers.get('cookie');
      if (cookie === 'broken') throw new Error('The session table is gone');
      return cookie === 'nameless'
        ? ({ rights: ['read'] } as any)
        : cookie === 'good' && { name: 'ops', rights: ['read'] };
    },
  });
  const get = (path, cookie = 'good') => handle(new Request(`http://host.example${path}`, { headers: { cookie } }));

  expect(await (await get('/ops/agents/api/session')).json()).toEqual({
    name: 'ops',
    rights: ['read'],
    namespace: 'default',
  });
  expect(((await (await get('/ops/agents/api/openapi.json')).json()) as any).servers).toEqual([{ url: '/ops/agents' }]);
  for (const outside of ['/api/session', '/ops/agentsapi/session']) expect((await get(outside)).status).toBe(404);
  expect((await get('/ops/agents/api/session', 'other')).status).toBe(401);
  expect((await get('/ops/agents/api/session', 'nameless')).status).toBe(500);
  expect(await (await get('/ops/agents/api/session', 'broken')).text()).not.toContain('session table');
  expect(JSON.stringify(logs)).toContain('session table');
});

test('the codec routes decrypt for the Temporal UI, and are shared with no other origin', async () => {
  const { origin } = new URL(shop.temporalUi);
  const post = (route, body) =>
    fetch(`${shop.url}/codec/${route}`, {
      method: 'POST',
      headers: { origin, 'sec-fetch-site': 'same-site', authorization: `Bearer ${shop.tokenOf('only-decode')}` },
      body,
    });
  const plain = { payloads: [{ metadata: { encoding: btoa('json/plain') }, data: btoa('"secret"') }] };
  const encoded = await (await post('encode', JSON.stringify(plain))).text();
  expect(encoded).not.toContain(plain.payloads[0].data);
  const decoded = await post('decode', encoded);
  expect(await decoded.json()).toEqual(plain);
  expect(decoded.headers.get('access-control-allow-origin')).toBe(origin);

  const allowed = async (path, from) =>
    (
      await fetch(shop.url + path, {
        method: 'OPTIONS',
        headers: { origin: from, 'access-control-request-method': 'POST' },
      })
    ).headers.get('access-control-allow-origin');
  expect(await allowed('/codec/decode', origin)).toBe(origin);
  expect(await allowed('/codec/decode', 'http://other.example')).toBeNull();
  expect(await allowed('/api/runs', origin)).toBeNull();
});

test('the page allows nothing from outside, and no framing', async () => {
  const policy = (await fetch(shop.url)).headers.get('content-security-policy');
  expect(policy).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
  expect(policy).not.toMatch(/unsafe|\*|https?:|data:/);
});

describe('tokens in the environment', () => {
  const [one, two] = ['1'.repeat(24), `${'2'.repeat(24)}:x`];

  test('read alike however they were saved', () => {
    expect(readTokens(`\ufeffon call : read + approve:${one},\r\n\r\nshop:start:${two}\r\n`)).toEqual([
      { name: 'on call', rights: ['read', 'approve'], token: one },
      { name: 'shop', rights: ['start'], token: two },
    ]);
  });

  test.each([
    ['', /needs a token/],
    [one, /Token 1 is wrong/],
    [`shop:${one}`, /Token 1 is wrong in its rights/],
    [`shop:admin:${one}`, /the rights are read, start/],
    ['shop:read:short', /at least 24/],
    [`a:read:${one},b:start:${one}`, /Token 2 is the same as token 1/],
  ])('%j is refused, without repeating the secret', (text, message) => {
    const create = () => createHandler({ client: shop.client, tokens: readTokens(text) });
    expect(create).toThrow(message);
    expect(create).not.toThrow(one);
  });
});
