/**
 * The store seam: named objects, grouped by run. Run keys and names hold only letters, digits and `-`.
 * Any rejection is taken as an outage, which delays runs and never fails them.
 */
export interface Store {
  /** Set by a store that hides what it holds. Names then say nothing of contents either. */
  readonly confidential?: boolean;
  /** The same for every process that reaches these contents, and for no other store. */
  id(): Promise<string>;
  /** Atomic, and durable once it resolves unless `durable` is false. Replaces an object of the same name. */
  put(run: string, name: string, bytes: Uint8Array, options?: { durable?: boolean }): Promise<void>;
  /** Resolves to `undefined` only when the store is reachable and has no such object. */
  get(run: string, name: string): Promise<Uint8Array | undefined>;
  /** Every run that has an object. */
  runs(): AsyncIterable<string>;
  /** The names of a run's objects. */
  names(run: string): Promise<string[]>;
  /** Removes all of a run's objects. */
  delete(run: string): Promise<void>;
  close(): Promise<void>;
}
