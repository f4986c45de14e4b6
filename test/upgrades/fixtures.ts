// What a fixture holds, and where fixtures are kept.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import type { RunResult, Store } from '../../src';
import type { Handover } from '../../src/loop/tasks';
import { memoryStore } from '../../src/store/memory';

export interface Fixture {
  /** The id of the run, and the name of its kind and its agent. */
  id: string;
  /** Absent for a run that was cancelled, terminated or still in flight. */
  result?: RunResult;
  /** What the run gave a follow-up. Absent while it is in flight. */
  handover?: Handover;
  /** What the tools returned, by their own account. */
  outputs: string[];
  /** The store's bytes in base64, by `run/name`. */
  objects: Record<string, string>;
  /** Every execution of the run, its sub-agents and the run that it follows, in Temporal's JSON. */
  executions: { workflowId: string; history: { events: any[] } }[];
}

/** It protects nothing but the encrypted fixture. */
export const KEY = Buffer.alloc(32, 'fixtures').toString('base64');
export const isEncrypted = (id: string) => id === 'encrypted';

const FIXTURES = join(__dirname, '../fixtures');
export const folderFor = (format: number) => join(FIXTURES, `format-${format}`);
export const savedFormats = () =>
  readdirSync(FIXTURES)
    .flatMap((name) => /^format-(\d+)$/.exec(name)?.[1] ?? [])
    .map(Number);

export const readFixtures = (format: number): Fixture[] =>
  readdirSync(folderFor(format)).map((file) =>
    JSON.parse(gunzipSync(readFileSync(join(folderFor(format), file))).toString()),
  );

/** Runs are tied to their store's id, so all fixtures share one. */
export async function storeWith(fixtures: Fixture[]): Promise<Store> {
  const store = { ...memoryStore(), id: async () => 'fixtures' };
  for (const [place, bytes] of fixtures.flatMap(({ objects }) => Object.entries(objects))) {
    const [run, name] = place.split('/');
    await store.put(run, name, Buffer.from(bytes, 'base64'));
  }
  return store;
}
