import { type Name, OURS, PEERS } from './contestants';
import { type Check, figure, type Results, show } from './results';

/** The best median among the contestants; NaN unless all of them were measured. */
type Best = (workload: string, measure: string, among?: Name[]) => number;
type Target = [name: string, relation: keyof typeof RELATIONS, bound: number, measure: (best: Best) => number];

const RELATIONS = {
  '≥': (value: number, bound: number) => value >= bound,
  '>': (value: number, bound: number) => value > bound,
  '≤': (value: number, bound: number) => value <= bound,
  '<': (value: number, bound: number) => value < bound,
};

const DEFAULT: Name[] = ['loopwright'];
const KEEP_MODEL_CALLS = PEERS.filter((name) => name !== 'oa-best');

const of = (workload: string, measure: string) => (best: Best) => best(workload, measure);
/** Like against like: our defaults against a peer's defaults, and our best against a peer's best. */
const ratio = (workload: string, measure: string, ours: Name[], theirs: Name[]) => (best: Best) =>
  best(workload, measure, ours) / best(workload, measure, theirs);
const inverse = (measure: (best: Best) => number) => (best: Best) => 1 / measure(best);

// prettier-ignore
const TARGETS: Target[] = [
  ['Short: throughput in memory, our best ÷ the best peer', '≥', 2, ratio('short', 'throughput', OURS, PEERS)],
  ['Short: throughput on disk, our default ÷ OA default', '≥', 1.5, ratio('disk', 'throughput', DEFAULT, ['oa-default'])],
  ['Short: throughput on disk, our best ÷ the best peer that keeps model calls', '>', 1, ratio('disk', 'throughput', OURS, KEEP_MODEL_CALLS)],
  ['Short: latency, OA default ÷ our default', '≥', 1.5, inverse(ratio('short', 'latency', DEFAULT, ['oa-default']))],
  ['Short: latency, the best peer that keeps model calls ÷ our best', '>', 1, inverse(ratio('short', 'latency', OURS, KEEP_MODEL_CALLS))],
  ['Short: CPU per model call, our best ÷ the best peer', '≤', 0.5, ratio('short', 'cpu', OURS, PEERS)],
  ['Long: history, ours ÷ the best peer', '≤', 1 / 3, ratio('long', 'historyKb', DEFAULT, ['oa-best', 'ai-best'])],
  ['Long: KB of history per read step', '≤', 2, of('long', 'kbPerStep')],
  ['Long: history events per read step', '≤', 8, of('long', 'eventsPerStep')],
  ['Very long: time, OA best ÷ ours', '≥', 5, inverse(ratio('very-long', 'seconds', DEFAULT, ['oa-best']))],
  ['Very long: peak memory, OA best ÷ ours', '≥', 10, inverse(ratio('very-long', 'peakMb', DEFAULT, ['oa-best']))],
  ['10,000 steps: time, last thousand ÷ first', '≤', 1.2, of('endless', 'timeGrowth')],
  ['10,000 steps: memory, last thousand ÷ first', '≤', 1.2, of('endless', 'memoryGrowth')],
  ['10,000 steps: request size, last thousand ÷ first', '≤', 1.2, of('endless', 'requestGrowth')],
  ['10,000 waiting runs: worker memory, MB', '<', 600, of('waiting', 'rssMb')],
  ['10,000 waiting runs: idle CPU, % of a core', '≤', 2, of('waiting', 'idleCpu')],
  ['10,000 waiting runs: new history events', '≤', 0, of('waiting', 'newEvents')],
  ['10,000 waiting runs: Temporal actions', '≤', 0, of('waiting', 'newActions')],
  ['Recovery after kill -9, seconds', '≤', 10, of('recovery', 'seconds')],
];

const unmeasured = (name: string, target: string): Check => ({ name, target, measured: 'not measured', met: false });

export function checkTargets({ workloads, quick, tokens }: Results): Check[] {
  const best: Best = (workload, measure, among = DEFAULT) => {
    const table = workloads[workload];
    const figures = among.map((name) => figure(table, name, measure));
    return table?.measures[measure]?.better === 'higher' ? Math.max(...figures) : Math.min(...figures);
  };
  const checks = TARGETS.map(([name, relation, bound, measure]): Check => {
    const target = `${relation} ${show(bound)}`;
    const value = measure(best);
    if (Number.isNaN(value)) return unmeasured(name, target);
    if (quick) return { name, target, measured: `${show(value)} at quick size, which does not count`, met: false };
    return { name, target, measured: show(value), met: RELATIONS[relation](value, bound) };
  });
  return [...checks, ...(tokens?.checks ?? [unmeasured('Tokens, cost and recall', 'all met')])];
}
