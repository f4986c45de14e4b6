import { DEFAULT_AND_BEST, OURS, PEERS } from '../contestants';
import { actionsIn, historyOf } from '../history';
import type { Lab } from '../lab';
import type { Player } from '../player';
import { median } from '../results';
import { modelCalls, SHORT } from '../stage/job';
import type { Workload } from '../workload';

const LATENCY = { label: 'Latency, ms', better: 'lower' } as const;
const THROUGHPUT = { label: 'Runs a second, 50 at once', better: 'higher' } as const;
const usual = { cast: [...OURS, ...PEERS], rounds: 3, limitSeconds: 60 };

async function latencyOf(player: Player, count: number): Promise<number> {
  return median((await player.run(SHORT, count)).runs.map((run) => run.ms));
}

async function load(player: Player, lab: Lab, runs: number) {
  const count = lab.size(runs, 3);
  const { ms, cpuMs } = await player.run(SHORT, count, 50);
  return { throughput: (count * 1000) / ms, cpu: cpuMs / count / modelCalls(SHORT) };
}

export const short: Workload = {
  ...usual,
  title: 'Short runs',
  method:
    '5 model calls, 3 reads and 1 write on a 10 KB prompt, with a model that answers at once and the server in ' +
    'memory. After 50 runs to warm up, a round is 100 runs, 50 at once, and then 7 one at a time. Temporal Cloud ' +
    'actions are counted from history, which does not show heartbeats: each is one more. Loopwright sends ' +
    'one for every 2 s that a model call or a write lasts, so none here; the peers send none by default.',
  warmUp: 50,
  measures: {
    latency: LATENCY,
    throughput: THROUGHPUT,
    cpu: { label: 'Worker CPU per model call, ms', better: 'lower' },
    events: { label: 'History events', better: 'lower' },
    historyKb: { label: 'History, KB', better: 'lower' },
    actions: { label: 'Cloud actions per step', better: 'lower' },
  },
  async play(player, lab) {
    const underLoad = await load(player, lab, 100);
    const latency = await latencyOf(player, lab.size(7, 1));
    const { events, bytes } = await historyOf((await lab.server()).client, player.jobs[0]!);
    const actions = actionsIn(events) / modelCalls(SHORT);
    return { ...underLoad, latency, events: events.length, historyKb: bytes / 1000, actions };
  },
};

export const disk: Workload = {
  ...usual,
  title: 'Short runs, server on disk',
  method: 'The same runs with the server’s SQLite database in a file. After 15 to warm up, a round is 50 at once.',
  entrance: { server: 'disk' },
  rounds: 2,
  warmUp: 15,
  measures: { throughput: THROUGHPUT },
  play: async (player, lab) => ({ throughput: (await load(player, lab, 50)).throughput }),
};

export const stock: Workload = {
  ...usual,
  title: 'Short runs, stock server',
  method: 'The same runs, one at a time, on `temporal server start-dev` with none of its limits raised.',
  cast: DEFAULT_AND_BEST,
  entrance: { server: 'stock' },
  warmUp: 2,
  measures: { latency: LATENCY },
  play: async (player) => ({ latency: await latencyOf(player, 1) }),
};

export const floors: Workload = {
  ...usual,
  title: 'Floors',
  method:
    'What neither side can get under: a workflow that only returns, started eagerly, and the short run through ' +
    'Loopwright’s in-process runner, with the same model over HTTP and no Temporal.',
  cast: ['empty', 'in-process'],
  warmUp: 50,
  measures: { latency: LATENCY, throughput: THROUGHPUT, cpu: { label: 'CPU per run, ms', better: 'lower' } },
  async play(player, lab) {
    const { throughput, cpu } = await load(player, lab, 100);
    return { throughput, cpu: cpu * modelCalls(SHORT), latency: await latencyOf(player, lab.size(7, 1)) };
  },
};
