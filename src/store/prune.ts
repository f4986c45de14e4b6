import type { Client } from '@temporalio/client';
import { LoopwrightError } from '../errors';
import { oneLine } from '../text';
import type { Store } from './store';
import { builtOn, describe, forEachAtOnce, runningIds, type StoredRun, survey, type Survey } from './survey';

export interface PruneOptions {
  /** Besides the runs that Temporal no longer knows, those that ended more than this long ago. */
  olderThanMs?: number;
  /** Only these runs, with their sub-agents. If one of them cannot go, none does. */
  runs?: string[];
  dryRun?: boolean;
}

export interface PruneReport {
  /** Run ids. In a dry run, those that would be deleted. */
  deleted: string[];
  /** Runs that are due, and that a kept run still needs. */
  held: { run: string; by: string }[];
  /** How many runs are live or not yet due. */
  kept: number;
  /** How many runs were left because they are not known to be this namespace's. */
  others: number;
}

/** Deletes ended runs from the store. It changes nothing in Temporal, and nothing at all unless every look-up succeeds. */
export async function prune(client: Client, store: Store, options: PruneOptions = {}): Promise<PruneReport> {
  const cutOff = Date.now() - (options.olderThanMs ?? Infinity);
  const found = await survey(client, store);
  const all = [...found.runs.values()].flat();
  const due = options.runs ? await named(client, found, all, options.runs) : expired(all, cutOff);
  const holders = await findHolders(client, found, all, due);
  const held = [...due].flatMap((run) => (holders.has(run) ? { run: run.workflowId, by: holders.get(run) ?? '' } : []));
  if (options.runs && held[0]) {
    const { run, by } = held.find((hold) => !held.some((other) => other.run === hold.by)) ?? held[0];
    throw refusal(`The run ${quote(by)} builds on ${quote(run)}. Name it too, once it has ended.`);
  }
  const going = [...due].filter((run) => !holders.has(run));
  if (!options.dryRun) await forEachAtOnce(going, ({ key }) => store.delete(key));
  return { deleted: going.map((run) => run.workflowId), held, kept: all.length - due.size, others: found.others };
}

const quote = (id: string): string => `"${oneLine(id, 200)}"`;
const refusal = (reason: string): LoopwrightError => new LoopwrightError('refused', `Nothing was deleted. ${reason}`);

/** The runs, their sub-agents, and theirs. */
function withSubAgents(runs: StoredRun[], all: StoredRun[]): Set<StoredRun> {
  const children = new Map<string | undefined, StoredRun[]>();
  for (const run of all) if (!children.get(run.parent)?.push(run)) children.set(run.parent, [run]);
  const family = new Set(runs);
  for (const { key } of family) for (const child of children.get(key) ?? []) family.add(child);
  return family;
}

/** A sub-agent is not due before the run that it worked for. */
function expired(all: StoredRun[], cutOff: number): Set<StoredRun> {
  const recent = withSubAgents(
    all.filter((run) => run.endedAt > cutOff),
    all,
  );
  return new Set(all.filter((run) => !recent.has(run)));
}

async function named(client: Client, { runs }: Survey, all: StoredRun[], ids: string[]): Promise<Set<StoredRun>> {
  for (const id of ids.filter((given) => !runs.has(given))) {
    const why = (await describe(client, id))
      ? 'Check LOOPWRIGHT_STORE; it may have been pruned.'
      : 'Check the id and the namespace.';
    throw new LoopwrightError('not_found', `Nothing was deleted. The store has no run ${quote(id)}. ${why}`);
  }
  const family = withSubAgents(
    ids.flatMap((id) => runs.get(id) ?? []),
    all,
  );
  const live = [...family].find((run) => run.endedAt === Infinity);
  if (live) throw refusal(`The run ${quote(live.workflowId)} has not ended. Cancel it, or wait for it.`);
  return family;
}

/** For each run that a surviving run leans on, directly or through others, the id of one that does. */
async function findHolders(client: Client, { runs }: Survey, all: StoredRun[], due: Set<StoredRun>) {
  const holders = new Map<StoredRun, string>();
  if (due.size === 0) return holders;
  const byKey = new Map<string | undefined, StoredRun>(all.map((run) => [run.key, run]));
  const visited = new Set<string>();
  const reach = new Set<StoredRun>(all.filter((run) => !due.has(run)));

  function hold(run: StoredRun | undefined, by: string): void {
    if (!run || holders.has(run)) return;
    holders.set(run, by);
    reach.add(run);
  }
  /** A run with no opening, such as one that waits for a worker, says what it needs only in its request. */
  async function holdByRequest(id: string): Promise<void> {
    if (visited.has(id)) return;
    visited.add(id);
    const earlier = await builtOn(client, id);
    if (earlier === undefined) return;
    for (const run of runs.get(earlier) ?? []) hold(run, id);
    if (!runs.has(earlier)) await holdByRequest(earlier);
  }

  // Listed after the survey, so that follow-ups begun during it are seen.
  await forEachAtOnce(runningIds(client), async (id) => {
    if (!runs.get(id)?.some((run) => run.endedAt === Infinity)) await holdByRequest(id);
  });
  for (const run of reach) {
    hold(byKey.get(run.follows), run.workflowId);
    if (run.endedAt === Infinity) hold(byKey.get(run.parent), run.workflowId);
    if (!run.opened) await holdByRequest(run.workflowId);
  }
  return holders;
}
