import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '../../src/client';
import { call, reply, startModelServer } from '../../src/testing';
import { CACHE_MODES, scratchFolder } from '../support/harness';
import { resultsIn } from '../support/tools';
import { spawnWorker, type WorkerProcess } from '../support/worker-process';

jest.setTimeout(150_000);

/** Runs an agent on a worker process that is restarted whenever it dies. `onCall` and the script can signal it. */
async function runWithCrashes(temporal: object, script, onCall: (signal, count: number) => unknown = () => 'ok') {
  let worker: Promise<WorkerProcess>;
  const exits: unknown[][] = [];
  const signal = async (name = 'SIGKILL') => void (await worker).child.kill(name as NodeJS.Signals);
  const calls: string[] = [];
  const shop = createServer(async (request, response) =>
    response.end(String(await onCall(signal, calls.push(request.url!)))),
  );
  await once(shop.listen(0, '127.0.0.1'), 'listening');
  const model = await startModelServer(typeof script === 'function' ? (request) => script(request, signal) : script);
  const taskQueue = randomUUID();
  const env = {
    SHOP_URL: `http://127.0.0.1:${(shop.address() as any).port}`,
    OPENAI_BASE_URL: model.url,
    LOOPWRIGHT_TASK_QUEUE: taskQueue,
    LOOPWRIGHT_STORE: scratchFolder(),
    WORKER_OPTIONS: JSON.stringify(temporal),
  };
  let done = false;
  const supervising = (async () => {
    while (!done) exits.push(await (await (worker = spawnWorker([`${__dirname}/crash-worker.js`], env))).exited);
  })();

  await worker!;
  const client = await connect({ taskQueue });
  try {
    const result: any = await (await client.start('agent', 'Go')).result();
    return { result, calls, requests: model.requests, exits };
  } finally {
    done = true;
    await signal();
    await Promise.all([supervising, client.close(), model.close()]);
    shop.close().closeAllConnections();
  }
}

const never = () => new Promise(() => {});
const killOnFirst = (signal, count) => (count === 1 ? signal().then(never) : 'ok');

// These mostly wait for a heartbeat to be missed, and only tests of one block run together.
for (const { cache, temporal } of CACHE_MODES) {
  test.concurrent(
    `C3: killed just after a plain write landed, the run stops with its outcome unknown (cache ${cache})`,
    async () => {
      const { result, calls } = await runWithCrashes(temporal, [[call('pay'), call('put')], 'Done.'], killOnFirst);
      expect(calls).toEqual([`/pay/${result.effects[0].idempotencyKey}`]);
      expect(result).toMatchObject({
        status: 'incomplete',
        reason: 'effect_unknown',
        effects: [{ tool: 'pay', outcome: 'unknown' }],
      });
    },
  );

  test.concurrent(
    `C12: a read that kills its worker every time is given up on, and the model is told (cache ${cache})`,
    async () => {
      const { result, calls, requests } = await runWithCrashes(temporal, [call('get'), 'It broke.'], (signal) =>
        signal().then(never),
      );
      expect(calls.length).toBeLessThanOrEqual(4);
      expect(resultsIn(requests[1])).toEqual([expect.stringContaining('stopped responding')]);
      expect(result).toMatchObject({ status: 'incomplete', reason: 'tool_failed', usage: { retries: 2 } });
    },
  );

  test.concurrent(
    `C2: killed just after an idempotent write landed, it is retried with the same key (cache ${cache})`,
    async () => {
      const { result, calls } = await runWithCrashes(temporal, [call('put'), 'Done.'], killOnFirst);
      expect(calls).toEqual([calls[0], calls[0]]);
      expect(result).toMatchObject({ status: 'ok', effects: [{ outcome: 'done' }], usage: { retries: 1 } });
    },
  );

  test.concurrent(
    `C4: killed in a model call, the run repeats only that call, and is charged for both (cache ${cache})`,
    async () => {
      const turns = [call('get'), call('pay'), reply('Lost.', { delayMs: Infinity }), 'Done.'];
      const { result, calls, requests } = await runWithCrashes(temporal, async ({ index }, signal) => {
        if (index === 2) await signal();
        return turns[index];
      });
      expect(requests.map(({ messages }) => messages.length)).toEqual([1, 3, 5, 5]);
      expect(calls).toHaveLength(2);
      expect(result).toMatchObject({ status: 'ok', usage: { steps: 3, retries: 1 } });
      expect(result.usage.outputTokens).toBeGreaterThanOrEqual(requests[2].maxOutputTokens);
    },
  );

  test.concurrent(
    `C11: SIGTERM during a write drains it, and a write that blocks for 5 s is known to be done (cache ${cache})`,
    async () => {
      const onCall = (signal, count) => (count === 1 ? signal('SIGTERM').then(() => sleep(3000, 'ok')) : 'block');
      const script = [call('pay'), call('post'), 'Done.'];
      const { result, calls, exits } = await runWithCrashes(temporal, script, onCall);
      expect(exits[0]).toEqual([0, null]);
      expect(calls).toHaveLength(2);
      expect(result).toMatchObject({ status: 'ok', effects: [{ outcome: 'done' }, { outcome: 'done' }] });
    },
  );
}
