// Results as Markdown, ready for a docs page.
import { CONTESTANTS, LEGEND, type Name, OURS, PEERS } from './contestants';
import { type Check, figure, median, type Results, show, type SurfaceTimes, type Table } from './results';

/** Time may grow this much faster than the job before it is more than noise. */
const SLACK = 1.1;

export function report(results: Results, checks: Check[]): string {
  const tables = Object.values(results.workloads).filter(({ columns }) => Object.keys(columns).length);
  const surfaces = Object.values(results.surfaces);
  const measured = checks.filter((check) => check.measured !== 'not measured');
  return [
    results.quick && '**Quick sizes: this checks the benchmark. The figures and the sizes in the text mean nothing.**',
    measured.length && targets(measured, checks.length - measured.length),
    ...tables.map(workload),
    surfaces.length && surfaceTable(surfaces),
    results.tokens?.report,
    '## Method',
    'A figure is the median of its rounds, with their range where they differ. Rounds are interleaved on one server.',
    ...(tables.length ? LEGEND : []),
    results.setups.map((setup) => `- ${setup}`).join('\n'),
  ]
    .filter(Boolean)
    .join('\n\n');
}

function markdown(head: string[], rows: string[][]): string {
  const line = (cells: string[]) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [head, head.map(() => '---'), ...rows].map(line).join('\n');
}

function spread(samples: number[] = []): string {
  if (samples.length === 0) return '';
  const [low, high] = [show(Math.min(...samples)), show(Math.max(...samples))];
  return low === high ? low : `${show(median(samples))} (${low}–${high})`;
}

function targets(checks: Check[], unmeasured: number): string {
  const rows = checks.map(({ name, target, measured, met }) => [name, target, measured, met ? 'yes' : '**no**']);
  const rest = unmeasured ? `\n\nNot measured: ${unmeasured} more.` : '';
  return `## Targets\n\n${markdown(['Measure', 'Target', 'Measured', 'Met'], rows)}${rest}`;
}

export const namesIn = (table: Table) => (Object.keys(CONTESTANTS) as Name[]).filter((name) => table.columns[name]);
const labelOf = (name: Name) => CONTESTANTS[name].label;

function workload(table: Table): string {
  const names = namesIn(table);
  const cell = (name: Name, measure: string) => {
    const { fate, samples } = table.columns[name]!;
    return fate ? 'did not finish' : spread(samples[measure]);
  };
  const rows = Object.entries(table.measures).map(([measure, { label }]) => [
    label,
    ...names.map((name) => cell(name, measure)),
  ]);
  const fates = names.flatMap((name) => {
    const { fate } = table.columns[name]!;
    return fate ? [`- ${labelOf(name)} did not finish: ${fate}.`] : [];
  });
  const notes = [...fates, ...peerWins(table)].join('\n');
  return [`## ${table.title}`, table.method, markdown(['', ...names.map(labelOf)], rows), notes].join('\n\n').trim();
}

function peerWins(table: Table): string[] {
  return Object.entries(table.measures).flatMap(([measure, { label, better }]) => {
    const score = (name: Name) => figure(table, name, measure) * (better === 'higher' ? 1 : -1);
    const ours = OURS.map(score).filter((value) => !Number.isNaN(value));
    const winners = PEERS.filter((name) => score(name) > Math.max(...ours));
    if (!better || ours.length === 0 || winners.length === 0) return [];
    return [`- Ahead of Loopwright on “${label}”: ${winners.map(labelOf).join(', ')}.`];
  });
}

function surfaceTable(surfaces: SurfaceTimes[]): string {
  const rows = surfaces.map(({ label, sizes, error }) => {
    const [small, large] = sizes;
    const job = sizes.length > 1 ? sizes.map(({ size }) => show(size)).join(' and ') : '';
    if (error || !small) return [label, job, `**failed:** ${error}`, '', ''];
    if (!large) return [label, job, spread(small.samples), '', ''];
    const growth = median(large.samples) / median(small.samples);
    const flag = growth > (large.size / small.size) * SLACK ? ', **faster than the job**' : '';
    return [label, job, spread(small.samples), spread(large.samples), `${show(growth)}×${flag}`];
  });
  const method = 'Loopwright alone, on a small job and on one ten times as large.';
  return `## Surfaces\n\n${method}\n\n${markdown(['', 'Sizes', 'Small, ms', 'Large, ms', 'Growth'], rows)}`;
}
