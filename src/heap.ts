import { setFlagsFromString } from 'node:v8';

/**
 * V8 sizes its heaps by the machine, and on a large one lets each of a worker's two hold some 400 MB of garbage. This
 * keeps them near what is live, unless the process was started with heap settings of its own.
 */
export function keepHeapsSmall(): void {
  if (/semi.space|heap.growing/.test(`${process.execArgv.join(' ')} ${process.env.NODE_OPTIONS}`)) return;
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=50');
}
