import { createHash, randomUUID } from 'node:crypto';
import { FORMAT } from '../contract';
import type { Store } from './store';

/** An object's name within its run, or `run/name` from another run. The name is its kind and a digest. */
export type Ref = string;

/** `o` opens a run's transcript, `s` continues it, and `r` is one tool result. */
export type ObjectKind = 'o' | 's' | 'r';

/** The store is reachable, and an object that a run needs is missing or altered. */
export class DamagedObjectError extends Error {
  override readonly name = 'DamagedObjectError';
}

/** The store cannot be used from this worker right now. */
export class StoreUnavailableError extends Error {
  override readonly name = 'StoreUnavailableError';
}

/** The store works, and this process lacks the key, codec or version that one object needs. */
export class UnreadableObjectError extends StoreUnavailableError {}

const digest = (bytes: Uint8Array): string => createHash('sha256').update(bytes).digest('hex').slice(0, 20);

export const absoluteRef = (run: string, ref: Ref): Ref => (ref.includes('/') ? ref : `${run}/${ref}`);

export function locate(run: string, ref: Ref): { run: string; name: string } {
  const [owner = '', name = ''] = absoluteRef(run, ref).split('/');
  return { run: owner, name };
}

/** Turns any failure of a driver into an outage. */
export async function reach<T>(operation: () => Promise<T>): Promise<T> {
  try {
    return await operation();
  } catch (cause) {
    if (cause instanceof DamagedObjectError || cause instanceof StoreUnavailableError) throw cause;
    throw new StoreUnavailableError('The store cannot be reached; the worker log has the cause', { cause });
  }
}

export async function putObject(store: Store, run: string, kind: ObjectKind, value: unknown): Promise<Ref> {
  // Without a salt, the digest in the name would let anyone confirm a guess at the contents.
  const salt = store.confidential ? randomUUID() : undefined;
  const bytes = Buffer.from(JSON.stringify({ format: FORMAT, salt, value }));
  const name = kind + digest(bytes);
  await reach(() => store.put(run, name, bytes));
  return name;
}

export async function getObject<T>(store: Store, from: string, ref: Ref): Promise<T> {
  const { run, name } = locate(from, ref);
  const bytes = await reach(() => store.get(run, name));
  if (!bytes || digest(bytes) !== name.slice(1)) {
    const state = bytes ? 'does not match its digest' : 'is missing';
    throw new DamagedObjectError(`Object ${run}/${name} ${state}. Restore it from a backup, or start a new run.`);
  }
  const { format, value } = JSON.parse(new TextDecoder().decode(bytes)) as { format: number; value: T };
  if (format > FORMAT) {
    throw new UnreadableObjectError(`Object ${run}/${name} has format ${format}. Upgrade Loopwright on this worker.`);
  }
  return value;
}
