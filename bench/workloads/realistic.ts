import { modelCalls, SHORT } from '../stage/job';
import type { Workload } from '../workload';

export const realistic: Workload = {
  title: 'A model that takes its time',
  method:
    'Short runs, 40 at once, with 2 s for each model call and a 50-word remark beside each tool call, ' +
    'which is streamed word by word to Loopwright. Runs per core is those 2 s divided by the worker’s CPU ' +
    'per call. That is arithmetic, and leaves out the server and the worker’s slot limits.',
  cast: ['loopwright', 'oa-safe', 'ai-best'],
  rounds: 1,
  warmUp: 30,
  limitSeconds: 60,
  measures: {
    seconds: { label: 'Mean run time, s', better: 'lower' },
    cpu: { label: 'Worker CPU per model call, ms', better: 'lower' },
    carried: { label: 'Runs in flight per worker core', better: 'higher' },
  },
  async play(player, lab) {
    const [count, latencyMs] = [lab.size(40, 2), lab.size(2000, 100)];
    const { runs, cpuMs } = await player.run({ ...SHORT, latencyMs }, count, count);
    const seconds = runs.reduce((sum, run) => sum + run.ms, 0) / count / 1000;
    const cpu = cpuMs / count / modelCalls(SHORT);
    return { seconds, cpu, carried: latencyMs / cpu };
  },
};
