import { deepStrictEqual, ok } from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import { actionsIn, historyOf, timeOf } from '../history';
import { type Lab, until } from '../lab';
import { effectsFor, type Player } from '../player';
import { pooled } from '../stage/host';
import { answerOf, type Shape } from '../stage/job';
import type { Workload } from '../workload';

const GATED: Shape = { reads: 0, resultBytes: 0, write: 'refund_order' };
const BATCH = 100;
const SAMPLE = 500;

export const waiting: Workload = {
  title: 'Waiting runs',
  method:
    'Runs whose first model call asks for a write that needs approval: 10,000 for Loopwright and 200 for a peer, on ' +
    'one new worker, which is then left alone for 10 s. New events and actions are read from the histories of up to ' +
    '500 runs, evenly spread. No write may have run; the oldest and newest runs are then approved, and must finish. ' +
    'Every worker evicts runs from its cache at some point, so memory per run does not extrapolate.',
  cast: ['loopwright', 'oa-default', 'ai-default'],
  rounds: 1,
  warmUp: 2,
  fresh: true,
  limitSeconds: 600,
  measures: {
    runs: { label: 'Runs waiting' },
    rssMb: { label: 'Worker memory, MB' },
    mbPerThousand: { label: 'Added memory per 1,000 runs, MB' },
    idleCpu: { label: 'Idle CPU, % of a core' },
    newEvents: { label: 'New history events' },
    newActions: { label: 'New Cloud actions' },
  },
  async play(player, lab) {
    const runs = lab.size(player.name === 'loopwright' ? 10_000 : 200, 20);
    const empty = await player.process.call('usage');
    const jobs = await park(runs, player, lab);
    const [since, before] = [Date.now(), await player.process.call('usage')];
    await sleep(lab.size(10_000, 500));
    const after = await player.process.call('usage');
    const idleCpu = (100 * (after.cpuMs - before.cpuMs)) / (Date.now() - since);

    const { client } = await lab.server();
    const sample = jobs.filter((_, index) => index % Math.ceil(runs / SAMPLE) === 0);
    const histories = await pooled(sample, 20, (job) => historyOf(client, job));
    const added = histories.flatMap(({ events }) => events.filter((event) => timeOf(event) >= since));
    await verify(jobs, player, lab);
    const mbPerThousand = ((after.rssMb - empty.rssMb) * 1000) / runs;
    return { runs, rssMb: after.rssMb, mbPerThousand, idleCpu, newEvents: added.length, newActions: actionsIn(added) };
  },
};

/** Starts runs a batch at a time, as the worker keeps up, and returns once they all wait. */
export async function park(count: number, player: Player, lab: Lab): Promise<string[]> {
  const jobs = await player.script(GATED, count);
  for (let next = 0; next < count; next += BATCH) {
    const batch = jobs.slice(next, next + BATCH);
    await player.process.call('start', batch);
    await until(async () => (await player.model.call('logs', batch)).every(({ steps }) => steps.length > 0));
  }
  const { client } = await lab.server();
  for (const job of jobs.slice(-2 * BATCH)) {
    await until(async () => {
      const { raw } = await client.workflow.getHandle(job).describe();
      return !raw.pendingWorkflowTask && !raw.pendingActivities?.length;
    });
  }
  if (player.name === 'loopwright') lab.leftovers.set('waiting', { settings: player.settings, job: jobs[1]! });
  return jobs;
}

async function verify(jobs: string[], player: Player, lab: Lab): Promise<void> {
  const { client } = await lab.server();
  const running = `TaskQueue = '${player.settings.taskQueue}' AND ExecutionStatus = 'Running'`;
  await until(async () => (await client.workflow.count(running)).count === jobs.length, 20_000);
  const effects = await player.process.call('effects', jobs);
  ok(
    effects.every(({ writes }) => writes === 0),
    'A write ran without approval',
  );
  for (const job of [jobs[0]!, jobs.at(-1)!]) {
    await player.process.call('approve', job);
    deepStrictEqual(await player.process.call('finish', job), {
      job,
      answer: answerOf(job),
      effects: effectsFor(GATED),
    });
  }
}
