import { deepStrictEqual } from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../lab';
import { answerOf, modelCalls, SHORT } from '../stage/job';
import type { Workload } from '../workload';

const STALL_AFTER = 2;

export const recovery: Workload = {
  title: 'Recovery after kill -9',
  method:
    'The worker is killed during the third model call of a short run, and another is started at once. The time runs ' +
    'from the kill to the run’s result. OA gets a 5 s heartbeat timeout, without which it waits out its 60 s activity ' +
    'timeout, and Loopwright’s sticky queue and workflow task timeouts. ' +
    'AI is left out: its model call sends no heartbeats, so it waits out its timeout, 10 minutes by default.',
  cast: ['loopwright', 'oa-safe', 'oa-best'],
  entrance: { watchful: true },
  rounds: 1,
  warmUp: 1,
  fresh: true,
  deadly: true,
  limitSeconds: 30,
  measures: {
    seconds: { label: 'From kill to result, s', better: 'lower' },
    repeated: { label: 'Finished model calls made again', better: 'lower' },
  },
  async play(player, lab) {
    const jobs = await player.script({ ...SHORT, stallAfter: STALL_AFTER });
    const job = jobs[0]!;
    const calls = async () => (await player.model.call('logs', jobs))[0]!.steps.length;
    await player.process.call('start', jobs);
    await until(async () => (await calls()) > STALL_AFTER);
    await sleep(200);
    const [before] = await player.process.call('effects', jobs);

    const killed = performance.now();
    await player.process.end('kill');
    const successor = await lab.enter(player.name, player.settings);
    const { answer, effects } = await successor.process.call('finish', job);
    const seconds = (performance.now() - killed) / 1000;

    deepStrictEqual({ answer, writes: before!.writes + effects.writes }, { answer: answerOf(job), writes: 1 });
    return { seconds, repeated: (await calls()) - modelCalls(SHORT) - 1 };
  },
};
