import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { defineAgent, defineTool } from '../../src';
import { call } from '../../src/testing';
import { eventually, startApp } from '../support/harness';

/** The worker takes the first write and then does nothing, not even heartbeat, until `thaw` resolves. */
async function startFrozen(thaw: (keys: string[]) => Promise<unknown>, script) {
  const keys: string[] = [];
  const held: Promise<unknown>[] = [];
  const pay = defineTool({
    description: 'Pay',
    input: z.object({}),
    effect: 'write',
    // As good as a plain write, but given up on sooner.
    idempotent: true,
    retries: 0,
    run: (_, { idempotencyKey }) => void keys.push(idempotencyKey),
    reconcile: (_, { idempotencyKey }) => (keys.includes(idempotencyKey) ? 'done' : 'failed'),
  });
  function execute(input, next) {
    if (!input.args[0].write || held.length > 0) return next(input);
    held.push(thaw(keys).then(() => next(input)));
    return held[0];
  }
  const app = await startApp({
    script,
    agents: (model) => ({ agent: defineAgent({ model, instructions: 'Pay.', tools: { pay } }) }),
    temporal: { interceptors: { activity: [() => ({ inbound: { execute } })] } },
  });
  return Object.assign(app, { keys, held });
}

test.concurrent('a worker that wakes after its write was reconciled and made again does not begin it', async () => {
  await using app = await startFrozen((keys) => eventually(() => keys.length), [call('pay'), call('pay'), 'Paid.']);
  const result = await (await app.start()).result();
  await Promise.all(app.held);
  expect(result).toMatchObject({ status: 'ok', effects: [{ outcome: 'failed' }, { outcome: 'done' }] });
  expect(app.keys).toEqual([result.effects[1].idempotencyKey]);
});

test.concurrent('a write that is late and still awaited runs, at no cost in retries', async () => {
  await using app = await startFrozen(() => sleep(3100), [call('pay'), 'Paid.']);
  const result = await (await app.start()).result();
  expect(result).toMatchObject({ status: 'ok', effects: [{ outcome: 'done' }], usage: { retries: 0 } });
  expect(app.keys).toHaveLength(1);
});
