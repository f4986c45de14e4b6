// What the model is saying now, for those who follow a run. It is a courtesy: no fault here reaches the run.
import { randomUUID } from 'node:crypto';
import { FORMAT } from '../contract';
import { LIVE_TEXT, type LiveText } from '../store/live-text';
import type { Store } from '../store/store';

/** A reply that is whole within this long of its first word is never written. */
const PAUSE_MS = 250;
/** Each write repeats the text so far, so long replies are written less often. */
const CHARS_PER_MS = 100;

export class LiveTextWriter {
  readonly #live: LiveText;
  #timer?: NodeJS.Timeout;
  #writing?: Promise<void>;

  constructor(
    private readonly store: Store,
    private readonly key: string,
    step: number,
  ) {
    this.#live = { format: FORMAT, attempt: randomUUID(), step, text: '', state: 'open' };
  }

  readonly add = (delta: string): void => {
    if (this.#live.state !== 'open') return;
    this.#live.text += delta;
    this.#timer ??= setTimeout(() => this.#write(), Math.max(PAUSE_MS, this.#live.text.length / CHARS_PER_MS));
  };

  end(state: 'whole' | 'broken'): void {
    clearTimeout(this.#timer);
    this.#live.state = state;
    if (this.#writing) this.#write();
  }

  /** One write at a time: the next is not even timed until this one has settled. */
  #write(): void {
    this.#writing = Promise.resolve(this.#writing)
      .then(() => this.store.put(this.key, LIVE_TEXT, Buffer.from(JSON.stringify(this.#live)), { durable: false }))
      .catch(() => undefined)
      .then(() => (this.#timer = undefined));
  }
}
