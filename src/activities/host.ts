import { setTimeout as sleep } from 'node:timers/promises';
import type { Catalog } from '../agents/catalog';
import { LoopwrightError } from '../errors';
import { describeError, type Logger } from '../log';
import type { Mishap, Settings } from '../loop/tasks';
import { DamagedObjectError, StoreUnavailableError } from '../store/objects';
import { secretsIn } from '../mask';
import { Telemetry } from '../telemetry/telemetry';
import type { Store } from '../store/store';
import { Transcripts } from '../store/transcripts';

/** What the activities of one worker share. */
export interface Host {
  agents: Catalog;
  store: Store;
  storeId: string;
  transcripts: Transcripts;
  namespace: string;
  /** Absent when no Temporal server is involved. */
  namespaceId?: string;
  startedAt: number;
  log: Logger;
  telemetry: Telemetry;
  /** From the environment, to be masked. */
  secrets: string[];
  /** The worker's part of every new run's settings. */
  settings: Pick<Settings, 'indexed' | 'eventsPerExecution' | 'uncached'>;
  /** Reads that have overrun as local activities here, as `agent tool`. */
  slowTools: Set<string>;
}

export async function createHost(
  parts: Pick<Host, 'agents' | 'store' | 'namespace' | 'namespaceId' | 'log' | 'settings'>,
): Promise<Host> {
  const storeId = await parts.store.id().catch((cause: Error) => {
    throw new LoopwrightError(
      'invalid_setup',
      `The store cannot be opened (${cause.message}). Check LOOPWRIGHT_STORE.`,
      { cause },
    );
  });
  return {
    ...parts,
    storeId,
    transcripts: new Transcripts(parts.store),
    startedAt: Date.now(),
    slowTools: new Set(),
    telemetry: new Telemetry(parts.agents),
    secrets: secretsIn(process.env),
  };
}

/** One execution of an activity. */
export interface Job {
  runId: string;
  /** Fires when the run is cancelled, or the worker can wait no longer to shut down. */
  signal: AbortSignal;
  /** False when the run may have given up on this attempt. Absent when no Temporal server is involved. */
  isAwaited?(): Promise<boolean>;
}

/** A worker with another store must leave the task to one that has the run's. */
export function requireStore(host: Host, store: string | undefined): void {
  if (store === undefined || store === host.storeId) return;
  throw new StoreUnavailableError(
    `This run began on store ${store}, but the worker has store ${host.storeId}. Give every worker the same LOOPWRIGHT_STORE.`,
  );
}

/** Reports a store fault that came before any user code or spending. */
export function storeMishap(host: Host, job: Job, error: unknown): Mishap {
  if (!(error instanceof DamagedObjectError || error instanceof StoreUnavailableError)) throw error;
  host.log.error({ runId: job.runId, error: describeError(error) }, error.message);
  return error instanceof DamagedObjectError
    ? { kind: 'broken', reason: 'store_damaged', message: error.message }
    : { kind: 'not_started', reason: error.message };
}

/** Saves what has been paid for or done, waiting out an outage. Gives up, with no value, only when interrupted. */
export async function persist<T>(
  host: Host,
  job: Job,
  save: () => Promise<T>,
): Promise<{ value?: T; stalledMs?: number }> {
  const began = Date.now();
  for (let failures = 0; ; failures++) {
    try {
      const value = await save();
      return failures === 0 ? { value } : { value, stalledMs: Date.now() - began };
    } catch (error) {
      if (!(error instanceof StoreUnavailableError)) throw error;
      if (failures % 30 === 0)
        host.log.error({ runId: job.runId, error: describeError(error) }, 'Waiting for the store');
      if (job.signal.aborted) return { stalledMs: Date.now() - began };
      await sleep(Math.min(2000, 100 * 2 ** failures));
    }
  }
}
