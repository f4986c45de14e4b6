// Something that users touch, timed on a small job and on one ten times as large.
import { oneLine } from '../../src/text';
import { type Lab, within } from '../lab';
import type { SurfaceTimes } from '../results';

export interface Surface {
  label: string;
  /** The small job's size at full and at quick sizes. Absent where there is only one job. */
  small?: [full: number, quick: number];
  /** Default: 3. */
  rounds?: number;
  /** Does the set-up, and returns one round, which checks its own outcome and resolves to its milliseconds. */
  prepare(size: number, lab: Lab): Promise<() => Promise<number>>;
}

export async function timed(work: () => unknown): Promise<number> {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

export async function timeSurface(surface: Surface, lab: Lab): Promise<SurfaceTimes> {
  const small = surface.small && lab.size(...surface.small);
  const sizes = (small ? [small, small * 10] : [1]).map((size) => ({ size, samples: [] as number[] }));
  try {
    const plays = [];
    // Set-up is long only when it has to make the runs that a workload would have left.
    for (const { size } of sizes) plays.push(await within(600_000, surface.prepare(size, lab)));
    for (let round = 0; round < lab.rounds(surface.rounds ?? 3); round++) {
      for (const [index, play] of plays.entries()) sizes[index]!.samples.push(await within(120_000, play()));
    }
    return { label: surface.label, sizes };
  } catch (error) {
    console.error(error);
    process.exitCode = 1;
    return { label: surface.label, sizes, error: oneLine((error as Error).message, 160) };
  } finally {
    await lab.dismiss();
  }
}
