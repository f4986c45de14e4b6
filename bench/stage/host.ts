// A contestant's process: its worker, the client that drives it, and the meters.
import { taskOf } from './job';
import { serve } from './rpc';
import { effectsOf } from './tools';

export interface Settings {
  address: string;
  taskQueue: string;
  modelUrl: string;
  /** For whatever the contestant keeps outside Temporal. */
  folder: string;
  promptBytes: number;
  /** Start runs eagerly, from a client that shares the worker's connection. */
  eager?: boolean;
  /** Peers: what runs as a local activity. */
  local?: 'reads' | 'reads and model';
  /** Peers: the prebuilt workflow bundle. */
  bundle?: string;
  /** Tuned peers whose model calls are regular activities: keep large payloads out of history. */
  offload?: boolean;
  /** Peers: heartbeats and short timeouts, to notice a dead worker as soon as Loopwright does. */
  watchful?: boolean;
  /** Loopwright: tools that are offered and never called. */
  spareTools?: number;
  /** Loopwright: which agent runs the jobs. */
  agent?: 'clerk' | 'lead';
}

export interface Adapter {
  start(job: string, task: string): Promise<void>;
  /** The run's answer. Rejects if it ended any other way. */
  result(job: string): Promise<unknown>;
  approve?(job: string): Promise<void>;
  stop?(): Promise<void>;
}

export type Host = ReturnType<typeof hostOf>;

export function host(open: (settings: Settings) => Promise<Adapter>): void {
  serve(hostOf(open));
}

function hostOf(open: (settings: Settings) => Promise<Adapter>) {
  let adapter: Adapter;
  const finish = async (job: string) => ({ job, answer: await adapter.result(job), effects: effectsOf(job) });
  const runOne = async (job: string) => {
    const began = performance.now();
    await adapter.start(job, taskOf(job));
    return { ...(await finish(job)), ms: performance.now() - began };
  };
  return {
    open: async (settings: Settings) => void (adapter = await open(settings)),
    run: (jobs: string[], atOnce: number) => metered(() => pooled(jobs, atOnce, runOne)),
    start: async (jobs: string[]) => void (await pooled(jobs, 50, (job) => adapter.start(job, taskOf(job)))),
    approve: (job: string) => adapter.approve!(job),
    finish,
    effects: (jobs: string[]) => jobs.map(effectsOf),
    usage: () => ({ cpuMs: cpuMs(), rssMb: rssMb() }),
    stop: () => adapter.stop?.(),
  };
}

/** Of every thread: the main one, the workflow sandbox and Temporal's native core. */
function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

const rssMb = () => process.memoryUsage.rss() / 1e6;

/** Memory is sampled, because the kernel's own peak is inherited from the parent process. */
async function metered<Run>(work: () => Promise<Run[]>) {
  const memory: { at: number; mb: number }[] = [];
  const sample = () => memory.push({ at: Date.now(), mb: rssMb() });
  const sampler = setInterval(sample, 100);
  const before = { ms: performance.now(), cpuMs: cpuMs() };
  const runs = await work().finally(() => clearInterval(sampler));
  sample();
  return { runs, ms: performance.now() - before.ms, cpuMs: cpuMs() - before.cpuMs, memory };
}

export async function pooled<Item, Result>(items: Item[], atOnce: number, work: (item: Item) => Promise<Result>) {
  const results: Result[] = [];
  const queue = items.entries();
  const lane = async () => {
    for (const [index, item] of queue) results[index] = await work(item);
  };
  await Promise.all(Array.from({ length: atOnce }, lane));
  return results;
}
