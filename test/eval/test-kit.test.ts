import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { z } from 'zod';
import { bookstoreAgents } from '../../examples/bookstore/agents';
import { createShop } from '../../examples/bookstore/shop';
import { agentTool, critic, defineAgent, defineTool } from '../../src';
import { aside, call, fault, scriptedModel, testRunner } from '../../src/testing';

const live = { ...scriptedModel([]), generate: () => Promise.reject(new Error('The real model was asked')) };
const refund = call('refund_order', { orderId: '1042' });
const stock = call('check_stock', { bookId: 7 });

function bookstore() {
  const shop = createShop();
  const runner = testRunner(bookstoreAgents(live, shop));
  return { shop, run: (options) => runner.run('bookstore', 'Go', options) };
}

test.each([
  ['approve', { status: 'ok' }, 'refunded'],
  ['reject', { reason: 'rejected' }, 'delivered'],
  [undefined, { reason: 'approval_expired' }, 'delivered'],
])('decide: %s', async (decide, ending, order) => {
  const { shop, run } = bookstore();
  expect(await run({ script: decide ? [refund, 'Done.'] : [refund], decide })).toMatchObject(ending);
  expect(shop.order('1042').status).toBe(order);
});

test('a list decides requests in turn, and a word never carries on a stopped run', async () => {
  const { run } = bookstore();
  const ask = call('report_incomplete', { missing: ['The order'] });
  const result = await run({
    onIncomplete: 'wait',
    script: [ask, call('refund_order', { orderId: '1' }), 'Done.'],
    decide: [
      { decision: 'approve', message: 'Any order' },
      { decision: 'approve', by: 'on-call', input: { orderId: '1042' } },
    ],
  });
  expect(result.effects).toMatchObject([{ input: { orderId: '1042' }, approvedBy: 'on-call', outcome: 'done' }]);
  expect(await run({ onIncomplete: 'wait', script: [ask], decide: 'approve' })).toMatchObject({
    reason: 'needs_input',
  });
});

test('a stub replaces the code, and keeps the schema and the gate', async () => {
  const { shop, run } = bookstore();
  const stub = jest.fn(() => 'Stubbed');
  const long = { orderId: 'x'.repeat(2000) };
  const result = await run({
    script: [call('refund_order', { orderId: 1 }), call('get_order_status', long), refund, 'Done.'],
    decide: ['approve'],
    tools: { refund_order: stub },
  });
  expect(result.calls).toEqual([
    { agent: 'bookstore', tool: 'refund_order', input: { orderId: 1 }, decision: 'invalid' },
    { agent: 'bookstore', tool: 'get_order_status', input: long, decision: 'failed' },
    { agent: 'bookstore', tool: 'refund_order', input: { orderId: '1042' }, decision: 'done' },
  ]);
  expect(stub).toHaveBeenCalledTimes(1);
  expect(result.requests.at(-1)!.messages.at(-1)!.text).toBe('Stubbed');
  expect(shop.order('1042').status).toBe('delivered');
});

test('faults are retried by the real rules, and an idempotent write that lost its worker lands once', async () => {
  const { shop, run } = bookstore();
  const result = await run({
    script: [stock, call('add_to_cart', { bookId: 7 }), 'Added.'],
    faults: { check_stock: ['timeout', 'throw'], add_to_cart: 'lost_after', $model: ['none', 'lost_before'] },
  });
  expect(result).toMatchObject({ status: 'ok', usage: { retries: 4 } });
  expect(result.errors).toEqual([expect.stringContaining('A tool threw: Error: An injected fault')]);
  expect(shop.cart).toHaveLength(1);
});

test("a stubbed write that lost its worker is unknown, and the tool's own reconcile is not asked", async () => {
  const real = jest.fn();
  const send = defineTool({ description: 'Send', input: z.object({}), effect: 'write', run: real, reconcile: real });
  const runner = testRunner({ mailer: defineAgent({ model: live, instructions: 'Mail.', tools: { send } }) });
  const run = (stub, ...more) =>
    runner.run('mailer', 'Go', {
      script: [call('send'), ...more],
      tools: { send: stub },
      faults: { send: 'lost_after' },
    });
  expect(await run(() => 'Sent')).toMatchObject({ reason: 'effect_unknown' });
  expect(await run({ run: () => 'Sent', reconcile: () => 'done' }, 'Sent.')).toMatchObject({ status: 'ok' });
  expect(real).not.toHaveBeenCalled();
});

test('a message that arrives during an answer is seen before the run ends', async () => {
  const result = await bookstore().run({
    script: ['One.', 'Two.'],
    messages: [{ duringStep: 1, text: 'Make it two' }],
  });
  expect(result).toMatchObject({ output: 'Two.' });
  expect(result.requests[1]!.messages.at(-1)).toEqual({ role: 'user', text: 'Make it two' });
});

test('scripts by agent stand in for fallbacks and critics too', async () => {
  const helper = agentTool('helper', { description: 'Helps' });
  const runner = testRunner({
    lead: defineAgent({ model: live, instructions: 'Lead.', tools: { helper }, verify: critic({ model: live }) }),
    helper: defineAgent({ model: live, fallback: live, instructions: 'Help.' }),
  });
  const lead = [call('helper', { task: 'Help' }), 'Done.', aside('{"pass":true}')];
  const result = await runner.run('lead', 'Go', { script: { lead, helper: [fault('quota'), 'Helped.'] } });
  expect(result).toMatchObject({ status: 'ok', calls: [{ tool: 'helper', decision: 'done' }] });
  await expect(runner.run('lead', 'Go', { script: { lead } })).rejects.toThrow('helper: The script has no turn 1');
});

test.each([
  [{ script: [stock] }, /no turn 2: the model was asked too many times[^]*1\. check_stock \{"bookId":7\} → done/],
  [{ script: ['Done.', stock] }, /1 unused turn.*check_stock[^]*The run ended ok/],
  [{ decide: ['approve'] }, /1 decision\(s\) found no request/],
  [{ faults: { check_stock: 'throw' } }, /check_stock had no attempt for the fault\(s\) throw/],
  [{ messages: [{ duringStep: 3, text: 'Hi' }] }, /never reached step 3/],
  [{ tools: { refund: () => 1 } }, /stubbed tool cannot be "refund".*refund_order/],
  [{ tools: { refund_order: 'Done' } }, /must be a function/],
  [{ faults: { check_stock: 'crash' } }, /cannot be "crash".*lost_after/],
  [{ script: [refund], decide: () => 'aprove' }, /decision cannot be "aprove"/],
  [{ stubs: {} }, /no option "stubs"/],
])('a test fails, and says why, with %j', (options, message) =>
  expect(bookstore().run({ script: ['Done.'], ...options })).rejects.toThrow(message),
);

test('realWaits waits out a Retry-After, but not a person', async () => {
  const asked: number[] = [];
  const script = ({ index }) => (asked.push(Date.now()), index === 0 ? fault(429, { retryAfterMs: 200 }) : refund);
  const result = await testRunner(bookstoreAgents(live), { realWaits: true }).run('bookstore', 'Go', { script });
  expect(asked[1]! - asked[0]!).toBeGreaterThanOrEqual(190);
  expect(result).toMatchObject({ reason: 'approval_expired' });
});

test("the docs' unit test passes under node:test, as a module, and loads nothing of Temporal", async () => {
  const folder = await mkdtemp(join(tmpdir(), 'loopwright-'));
  try {
    mkdirSync(join(folder, 'node_modules'));
    symlinkSync(resolve('.'), join(folder, 'node_modules/loopwright'));
    symlinkSync(resolve('node_modules/zod'), join(folder, 'node_modules/zod'));
    const [agents, unit] = [...readFileSync('docs/testing.md', 'utf8').matchAll(/```ts\n([^]*?)```/g)].map(
      (at) => at[1],
    );
    const check = `import { createRequire } from 'node:module';
      test('light', () => assert.doesNotMatch(Object.keys(createRequire(import.meta.url).cache).join(), /@temporalio/));`;
    writeFileSync(join(folder, 'package.json'), '{"type":"module"}');
    writeFileSync(join(folder, 'agents.js'), agents!);
    writeFileSync(join(folder, 'unit.js'), unit + check);
    const { stdout } = await promisify(execFile)(process.execPath, ['--test-reporter=tap', 'unit.js'], { cwd: folder });
    expect(stdout).toMatch(/# pass 2\n# fail 0/);
  } finally {
    await rm(folder, { recursive: true });
  }
});
