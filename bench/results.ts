// What a benchmark leaves behind: plain JSON, so that separate runs can be reported together.
import { readFileSync } from 'node:fs';
import type { Name } from './contestants';

export const FORMAT = 1;

export interface Measure {
  label: string;
  /** Absent for a figure that only describes the run. */
  better?: 'lower' | 'higher';
}

export interface Column {
  /** By measure, one value for each round. */
  samples: Record<string, number[]>;
  /** Why the contestant did not finish. */
  fate?: string;
}

export interface Table {
  title: string;
  method: string;
  measures: Record<string, Measure>;
  columns: Partial<Record<Name, Column>>;
}

export interface SurfaceTimes {
  label: string;
  /** Milliseconds: the small job, then the large one if there is one. */
  sizes: { size: number; samples: number[] }[];
  error?: string;
}

export interface Check {
  name: string;
  target: string;
  measured: string;
  met: boolean;
}

export interface Results {
  format: number;
  quick: boolean;
  /** The hardware and versions of each run that contributed. */
  setups: string[];
  workloads: Record<string, Table>;
  surfaces: Record<string, SurfaceTimes>;
  tokens?: { report: string; checks: Check[] };
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)]! + sorted[Math.floor(sorted.length / 2)]!) / 2;
}

/** NaN when it was not measured, or when the contestant did not finish every round. */
export function figure(table: Table | undefined, name: Name, measure: string): number {
  const column = table?.columns[name];
  return column?.fate ? NaN : median(column?.samples[measure] ?? []);
}

export const show = (value: number) =>
  value.toLocaleString('en', Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });

export function readResults(file: string): Results {
  const results = JSON.parse(readFileSync(file, 'utf8')) as Results;
  if (results.format !== FORMAT) throw new Error(`${file} was not written by this benchmark's --json.`);
  return results;
}

/** Where both measured a contestant on a workload, the later one stands. */
export function merge(earlier: Results, later: Results): Results {
  if (earlier.quick !== later.quick) throw new Error('Results at --quick sizes and at full size cannot be mixed.');
  const workloads = { ...earlier.workloads };
  for (const [name, table] of Object.entries(later.workloads)) {
    workloads[name] = { ...table, columns: { ...workloads[name]?.columns, ...table.columns } };
  }
  return {
    ...later,
    setups: [...new Set([...earlier.setups, ...later.setups])],
    workloads,
    surfaces: { ...earlier.surfaces, ...later.surfaces },
    tokens: later.tokens ?? earlier.tokens,
  };
}
