import type { Workload } from '../workload';
import { long } from './long';
import { realistic } from './realistic';
import { recovery } from './recovery';
import { disk, floors, short, stock } from './short';
import { startUp } from './start-up';
import { endless, veryLong } from './very-long';
import { waiting } from './waiting';

/** In the order they run: those that fill the server come last. */
export const WORKLOADS: Record<string, Workload> = {
  short,
  disk,
  stock,
  floors,
  realistic,
  'start-up': startUp,
  recovery,
  long,
  'very-long': veryLong,
  endless,
  waiting,
};
