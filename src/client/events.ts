import { setTimeout as sleep } from 'node:timers/promises';
import type { RunEvent } from '../contract';
import { LoopwrightError, refuseUnknownOptions } from '../errors';
import { requireCount } from './cursor';
import type { Executions } from './executions';
import { type TextEvent, TextFollower } from './live-text';
import type { StoreAccess } from './store-access';
import { type Located, Timeline } from './timeline';

export interface EventOptions {
  /** Goes on after the event that had this cursor. It wins over `last`. */
  cursor?: string;
  /** Waits for new events until the run ends. Default: true. */
  follow?: boolean;
  /** Begins with the latest so many events, in place of the first. */
  last?: number;
  /** Gives only events before the one that had this cursor: the `last` so many, or all. */
  before?: string;
  /** Adds the model's text as it is written. Needs the store. */
  text?: boolean;
  /** Ends the iteration, with no error. */
  signal?: AbortSignal;
}

export type StreamedEvent = Located<RunEvent>;
export type StreamedText = Located<TextEvent>;

/** How long to leave between looks at a run: less just after it has moved, and while text is followed. */
const PAUSE_MS = { least: 50, text: 200, most: 1000 };

export async function* streamEvents(
  { temporal, id }: Executions,
  store: StoreAccess,
  options: EventOptions,
): AsyncGenerator<StreamedEvent | StreamedText> {
  checkOptions(options);
  const { cursor, before, last, follow = true, signal } = options;
  const timeline = new Timeline(temporal, id);
  if (before !== undefined) {
    await timeline.toCursor(before);
    return yield* (await latest(timeline, (last ?? Infinity) + 1, true)).slice(0, -1);
  }
  const text = options.text ? new TextFollower(timeline, await store.open(), store) : undefined;
  if (cursor !== undefined) await timeline.toCursor(cursor);
  else if (last === undefined) timeline.toStart();
  else {
    await timeline.toEnd();
    yield* await latest(timeline.copy(), last, false);
  }

  for (let pause = PAUSE_MS.least; !signal?.aborted; pause *= 1.3) {
    await text?.read();
    for await (const { track, event } of timeline.forward()) {
      if (text) yield* await text.settle(track, event);
      yield event;
      pause = PAUSE_MS.least;
    }
    if (text) yield* text.news();
    if (!follow || !timeline.tracks.some((track) => track.isRunning)) return;
    pause = Math.min(pause, text ? PAUSE_MS.text : PAUSE_MS.most);
    await sleep(pause, undefined, { signal });
  }
}

async function latest(timeline: Timeline, count: number, fromCursor: boolean): Promise<StreamedEvent[]> {
  const events: StreamedEvent[] = [];
  if (count === 0) return events;
  for await (const event of timeline.backward(fromCursor)) if (events.push(event) === count) break;
  return events.reverse();
}

function checkOptions(options: EventOptions): void {
  refuseUnknownOptions('events', options, ['cursor', 'follow', 'last', 'before', 'text', 'signal']);
  requireCount('last', options.last, 0);
  if (options.before !== undefined && options.cursor !== undefined)
    throw new LoopwrightError('invalid_input', 'Give events either cursor or before, not both.');
}
