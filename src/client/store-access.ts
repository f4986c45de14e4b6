import { LoopwrightError } from '../errors';
import type { Settings } from '../settings';
import type { Store } from '../store/store';

const REMEDY = 'Set LOOPWRIGHT_STORE to the store that the workers use.';

/** A client's way to the store: opened on first use, and never created. */
export class StoreAccess {
  #store?: Store;

  constructor(private readonly settings: Settings) {}

  /** `expected` is the id of the store that a run began on. */
  async open(expected?: string): Promise<Store> {
    let id: string;
    try {
      id = await (this.#store ??= this.settings.openExistingStore()).id();
    } catch (cause) {
      const message = `The store cannot be opened (${(cause as Error).message}). ${REMEDY}`;
      throw new LoopwrightError('invalid_setup', message, { cause });
    }
    if (expected === undefined || expected === id) return this.#store;
    throw new LoopwrightError('invalid_setup', `The run is in store ${expected}, but this is store ${id}. ${REMEDY}`);
  }

  async close(): Promise<void> {
    await this.#store?.close();
  }
}
