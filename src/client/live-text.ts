// Follows what the model is saying, which workers leave in the store.
import { FORMAT, type RunEvent } from '../contract';
import { LIVE_TEXT, type LiveText } from '../store/live-text';
import type { Store } from '../store/store';
import type { StoreAccess } from './store-access';
import type { Located, Timeline } from './timeline';
import type { Track } from './track';

export type TextEvent = { step: number } &
  /** `offset` is how much of this reply came before. At 0 a reply begins, also after resuming from a cursor. */
  (
    | { type: 'text_delta'; text: string; offset: number }
    /** The call broke off or is retried: drop its text. */
    | { type: 'text_discarded' }
  );

interface Following {
  /** As read before the latest events were fetched, so that those events can overrule it. */
  read?: LiveText;
  shown?: LiveText;
  /** An attempt that is over. */
  over?: string;
}

export class TextFollower {
  readonly #following = new WeakMap<Track, Following>();
  #cursor = '';

  constructor(
    private readonly timeline: Timeline,
    private readonly store: Store,
    private readonly access: StoreAccess,
  ) {}

  async read(): Promise<void> {
    const running = this.timeline.tracks.filter((track) => track.isRunning);
    await Promise.all(running.map(async (track) => (this.#of(track).read = await this.#load(track))));
  }

  /** What must be said before this event: the rest of a reply, or that it is void. */
  async settle(track: Track, event: Located<RunEvent>): Promise<Located<TextEvent>[]> {
    const following = this.#of(track);
    const { shown } = following;
    const events: TextEvent[] = [];
    if (['model_replied', 'attempt_failed', 'run_ended'].includes(event.type)) {
      const final = shown && event.type === 'model_replied' ? await this.#load(track) : undefined;
      const overwritten = shown && final && final.step > shown.step;
      if (final?.attempt === shown?.attempt && final?.state === 'whole') events.push(...advance(following, final));
      else if (shown && !overwritten) events.push({ type: 'text_discarded', step: shown.step });
      this.#following.set(track, { over: shown?.attempt ?? following.over });
    }
    const located = this.#locate(track, events);
    this.#cursor = event.cursor;
    return located;
  }

  news(): Located<TextEvent>[] {
    this.#cursor = this.timeline.cursor;
    return this.timeline.tracks.flatMap((track) => {
      const following = this.#of(track);
      const { read, over } = following;
      const isCurrent = read && track.isRunning && read.attempt !== over && read.step > (track.place?.steps ?? 0);
      return isCurrent ? this.#locate(track, advance(following, read)) : [];
    });
  }

  async #load({ place }: Track): Promise<LiveText | undefined> {
    if (!place) return undefined;
    await this.access.open(place.store);
    // Text is a courtesy: while the store is down, events go on without it.
    return this.store
      .get(place.key, LIVE_TEXT)
      .then((bytes) => bytes && (JSON.parse(new TextDecoder().decode(bytes)) as LiveText))
      .then((live) => (live && live.format <= FORMAT ? live : undefined))
      .catch(() => undefined);
  }

  #of(track: Track): Following {
    if (!this.#following.has(track)) this.#following.set(track, {});
    return this.#following.get(track) as Following;
  }

  #locate({ runId }: Track, events: TextEvent[]): Located<TextEvent>[] {
    return events.map((event) => ({ ...event, runId, cursor: this.#cursor }));
  }
}

/** The events that bring a follower from what it was shown to `live`. */
function advance(following: Following, live: LiveText): TextEvent[] {
  const { shown } = following;
  const goesOn = live.state !== 'broken' && shown?.attempt === live.attempt;
  const events: TextEvent[] = shown && !goesOn ? [{ type: 'text_discarded', step: shown.step }] : [];
  following.shown = live.state === 'broken' ? undefined : live;
  const offset = goesOn ? shown.text.length : 0;
  const text = following.shown?.text.slice(offset);
  return text ? [...events, { type: 'text_delta', step: live.step, text, offset }] : events;
}
