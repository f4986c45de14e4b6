import { randomUUID } from 'node:crypto';
import type { Store } from './store';

/** For runs that live and die with one process. */
export function memoryStore(): Store {
  const id = randomUUID();
  const runs = new Map<string, Map<string, Uint8Array>>();
  return {
    id: async () => id,
    put: async (run, name, bytes) =>
      void runs.set(run, (runs.get(run) ?? new Map<string, Uint8Array>()).set(name, bytes)),
    get: async (run, name) => runs.get(run)?.get(name),
    async *runs() {
      yield* runs.keys();
    },
    names: async (run) => [...(runs.get(run)?.keys() ?? [])],
    delete: async (run) => void runs.delete(run),
    close: async () => undefined,
  };
}
