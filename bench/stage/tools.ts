// The tools' bodies, which count what really ran.
import type { OrderInput, ReadInput } from './job';

export interface Effects {
  reads: number;
  /** Of the records' numbers, so that a repeated read cannot stand in for a skipped one. */
  sum: number;
  writes: number;
}

const effects = new Map<string, Effects>();

export function effectsOf(job: string): Effects {
  if (!effects.has(job)) effects.set(job, { reads: 0, sum: 0, writes: 0 });
  return effects.get(job)!;
}

async function read({ job, record, bytes }: ReadInput): Promise<string> {
  const tally = effectsOf(job);
  tally.reads += 1;
  tally.sum += record;
  return `Record ${record} of ${job}\n${prose(record, bytes)}`.slice(0, bytes);
}

async function write({ job }: OrderInput): Promise<string> {
  effectsOf(job).writes += 1;
  return `Receipt for ${job}`;
}

export const tools = { read_record: read, close_order: write, refund_order: write };

const WORDS = 'the parcel left our depot on time and was signed for by a neighbour who paid no duty after it came late';
let corpus: string | undefined;

/** Text that differs from record to record and costs next to nothing to make. */
function prose(record: number, bytes: number): string {
  corpus ??= makeCorpus();
  const text = corpus.slice((record * 7919) % (corpus.length / 2));
  return bytes <= text.length ? text.slice(0, bytes) : text.repeat(Math.ceil(bytes / text.length));
}

function makeCorpus(): string {
  const words = WORDS.split(' ');
  let seed = 1;
  const next = (below: number) => (seed = (seed * 48_271) % 2_147_483_647) % below;
  const line = () => `SKU-${next(100_000)}: ${Array.from({ length: 24 }, () => words[next(words.length)]).join(' ')}.`;
  return Array.from({ length: 2000 }, line).join('\n');
}
