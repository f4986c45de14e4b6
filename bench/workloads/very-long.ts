import { DEFAULT_AND_BEST } from '../contestants';
import type { Lab } from '../lab';
import type { Player } from '../player';
import type { Workload } from '../workload';

const peak = (memory: { mb: number }[]) => Math.max(...memory.map(({ mb }) => mb));
const mean = (values: number[]) => values.reduce((sum, value) => sum + value) / values.length;

export async function runOf(reads: number, player: Player, lab: Lab) {
  const { ms, memory, jobs, logs } = await player.run({ reads, resultBytes: 5000 });
  if (player.name === 'loopwright') lab.leftovers.set(reads, { settings: player.settings, job: jobs[0]! });
  return { seconds: ms / 1000, memory, ...logs[0]! };
}

export const veryLong: Workload = {
  title: 'Very long runs',
  method:
    '1,000 reads of 5 KB, one a step, on a 10 KB prompt, in a new process that may use 8 GB of heap. ' +
    'Each contestant gets 150 s.',
  cast: DEFAULT_AND_BEST,
  entrance: { offload: true, nodeFlags: ['--max-old-space-size=8192'] },
  rounds: 1,
  warmUp: 2,
  fresh: true,
  deadly: true,
  limitSeconds: 150,
  measures: {
    seconds: { label: 'Time, s', better: 'lower' },
    peakMb: { label: 'Peak memory, MB', better: 'lower' },
    requestKb: { label: 'Mean text in a request, KB', better: 'lower' },
    summaries: { label: 'Extra model calls for summaries' },
  },
  async play(player, lab) {
    const { seconds, memory, steps, summaries } = await runOf(lab.size(1000, 10), player, lab);
    return { seconds, peakMb: peak(memory), requestKb: mean(steps.map(({ size }) => size)) / 1000, summaries };
  },
};

export const endless: Workload = {
  title: '10,000 steps',
  method:
    'The same run for 10,000 steps, in a new process warmed by 100 short runs: its first thousand steps against its last.',
  cast: ['loopwright'],
  rounds: 1,
  warmUp: 100,
  fresh: true,
  limitSeconds: 600,
  measures: {
    seconds: { label: 'Time, s' },
    firstMs: { label: 'First thousand: ms per step' },
    timeGrowth: { label: 'Last thousand ÷ first: time' },
    firstMb: { label: 'First thousand: peak memory, MB' },
    memoryGrowth: { label: 'Last thousand ÷ first: peak memory' },
    firstKb: { label: 'First thousand: mean text in a request, KB' },
    requestGrowth: { label: 'Last thousand ÷ first: request size' },
  },
  async play(player, lab) {
    const reads = lab.size(10_000, 100);
    const { seconds, memory, steps } = await runOf(reads, player, lab);
    const tenthFrom = (start: number) => {
      const tenth = steps.slice(start, start + reads / 10 + 1);
      const [from, to] = [tenth[0]!.at, tenth.at(-1)!.at];
      // Memory is sampled, so the samples on either side count too.
      const inside = memory.filter((_, i) => (memory[i + 1]?.at ?? Infinity) >= from && (memory[i - 1]?.at ?? 0) <= to);
      return { ms: (to - from) / (reads / 10), mb: peak(inside), kb: mean(tenth.map(({ size }) => size)) / 1000 };
    };
    const [first, last] = [tenthFrom(0), tenthFrom(reads - reads / 10)];
    return {
      seconds,
      firstMs: first.ms,
      timeGrowth: last.ms / first.ms,
      firstMb: first.mb,
      memoryGrowth: last.mb / first.mb,
      firstKb: first.kb,
      requestGrowth: last.kb / first.kb,
    };
  },
};
