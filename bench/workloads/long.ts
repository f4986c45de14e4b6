import { DEFAULT_AND_BEST } from '../contestants';
import { actionsIn, historyOf } from '../history';
import type { Workload } from '../workload';

export const long: Workload = {
  title: 'Long runs',
  method: '100 reads of 5 KB, one a step, on a 400 KB prompt. A step’s share includes the run’s start and end.',
  cast: DEFAULT_AND_BEST,
  entrance: { promptBytes: 400_000, offload: true },
  rounds: 3,
  warmUp: 2,
  deadly: true,
  limitSeconds: 45,
  measures: {
    seconds: { label: 'Time, s', better: 'lower' },
    historyKb: { label: 'History, KB', better: 'lower' },
    storedKb: { label: 'Kept outside history, KB' },
    kbPerStep: { label: 'History per step, KB', better: 'lower' },
    eventsPerStep: { label: 'Events per step', better: 'lower' },
    actions: { label: 'Cloud actions per step', better: 'lower' },
  },
  async play(player, lab) {
    const reads = lab.size(100, 4);
    const storedBefore = player.storedBytes();
    const { ms, jobs } = await player.run({ reads, resultBytes: 5000 });
    const { events, bytes } = await historyOf((await lab.server()).client, jobs[0]!);
    return {
      seconds: ms / 1000,
      historyKb: bytes / 1000,
      storedKb: (player.storedBytes() - storedBefore) / 1000,
      kbPerStep: bytes / 1000 / reads,
      eventsPerStep: events.length / reads,
      actions: actionsIn(events) / reads,
    };
  },
};
