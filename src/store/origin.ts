import type { Client } from '@temporalio/client';
import { LoopwrightError } from '../errors';
import { DamagedObjectError, getObject, UnreadableObjectError } from './objects';
import type { Store } from './store';

/** Whose a run's objects are, and which other runs they lean on. It is part of the run's `o` object. */
export interface Origin {
  namespace: string;
  namespaceId?: string;
  workflowId: string;
  at: string;
  /** The key of the run whose transcript this one continues. */
  follows?: string;
  /** The key of the run that this sub-agent works for. */
  parent?: string;
}

/** Unlike its name, a namespace's id is different on every Temporal server. */
export async function namespaceIdOf({ workflowService, options: { namespace } }: Client): Promise<string | undefined> {
  const { namespaceInfo } = await workflowService.describeNamespace({ namespace }).catch((cause: Error) => {
    const remedy = 'Check TEMPORAL_NAMESPACE and the credentials.';
    throw new LoopwrightError(
      'invalid_setup',
      `Cannot use the namespace "${namespace}" (${cause.message}). ${remedy}`,
      { cause },
    );
  });
  return namespaceInfo?.id ?? undefined;
}

/** Resolves to `undefined` if the run has no opening that this process can read. */
export async function readOrigin(store: Store, key: string): Promise<Origin | undefined> {
  for (const name of (await store.names(key)).filter((found) => found.startsWith('o'))) {
    try {
      const { opening } = await getObject<{ opening: Origin }>(store, key, name);
      // The rest of an opening may be large.
      const { namespace, namespaceId, workflowId, at, follows, parent } = opening;
      return { namespace, namespaceId, workflowId, at, follows, parent };
    } catch (error) {
      if (!(error instanceof DamagedObjectError || error instanceof UnreadableObjectError)) throw error;
    }
  }
  return undefined;
}
