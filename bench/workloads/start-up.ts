import { SHORT } from '../stage/job';
import type { Workload } from '../workload';

export const startUp: Workload = {
  title: 'Worker start-up',
  method: 'From spawning the process, with its workflow bundle prebuilt.',
  cast: ['loopwright', 'oa-default', 'ai-default'],
  rounds: 3,
  warmUp: 0,
  fresh: true,
  limitSeconds: 30,
  measures: {
    ready: { label: 'Until worker and client are ready, ms', better: 'lower' },
    first: { label: 'Until a first short run has ended, ms', better: 'lower' },
    rssMb: { label: 'Memory then, MB', better: 'lower' },
  },
  async play(player) {
    const { ms, memory } = await player.run(SHORT);
    return { ready: player.startUpMs, first: player.startUpMs + ms, rssMb: memory.at(-1)!.mb };
  },
};
