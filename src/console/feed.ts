// A run's latest events, kept up to date over SSE. `EventSource` cannot send a token, so this reads the stream itself.
import { type EventSourceMessage, EventSourceParserStream } from 'eventsource-parser/stream';
import { useEffect, useState } from 'preact/hooks';
import type { StreamedEvent, StreamedText } from '../server/schemas';
import { ApiError, request, runPath, withQuery } from './api';
import { useVisible } from './hooks';

const PAGE_EVENTS = 200;
const RETRY_MS = 2000;
const FRAME_MS = 50;

export class Feed {
  events: StreamedEvent[] = [];
  /** What the model is writing now, by run. */
  readonly writing = new Map<string, string>();
  ended = false;
  problem?: string;
  textProblem?: string;
  /** A long run's earliest events are let go, unless someone has asked for them. */
  #room = 2 * PAGE_EVENTS;
  #isWhole = false;
  #frame?: number;

  constructor(
    private readonly id: string,
    private readonly show: () => void,
  ) {}

  get hasEarlier(): boolean {
    const [first] = this.events;
    return !this.#isWhole && first !== undefined && !(first.runId === this.id && first.seq === 1);
  }

  async loadEarlier(): Promise<void> {
    this.#room += 2 * PAGE_EVENTS;
    const earlier: StreamedEvent[] = [];
    for await (const { event, data } of this.#messages({ before: this.events[0]?.cursor, last: PAGE_EVENTS })) {
      if (!event) earlier.push(JSON.parse(data));
    }
    this.#isWhole = earlier.length < PAGE_EVENTS;
    this.events = [...earlier, ...this.events];
    this.#changed();
  }

  async follow(signal: AbortSignal): Promise<void> {
    while (!this.ended && !signal.aborted) {
      try {
        const from = { cursor: this.events.at(-1)?.cursor, last: PAGE_EVENTS, text: 'true' };
        for await (const message of this.#messages(from, signal)) this.#take(message);
      } catch (error) {
        if (!signal.aborted)
          this.problem = error instanceof ApiError ? error.message : 'The connection was lost. Trying again…';
      }
      // The next stream sends the text in progress from its start.
      this.writing.clear();
      this.#changed();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  async *#messages(query: Parameters<typeof withQuery>[1], signal?: AbortSignal): AsyncGenerator<EventSourceMessage> {
    const { body, status } = await request(withQuery(runPath(this.id, '/events'), query), { signal });
    if (!body || status === 204) return yield { event: 'end', data: '{}' };
    yield { event: 'open', data: '{}' };
    const reader = body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      if (next.value.event === 'error') throw new ApiError(status, JSON.parse(next.value.data).error.message);
      yield next.value;
    }
  }

  #take({ event: name, data }: EventSourceMessage): void {
    this.problem = undefined;
    if (name === 'end') this.ended = true;
    else if (name === 'text_unavailable') this.textProblem = JSON.parse(data).message;
    else if (!name) this.#add(JSON.parse(data));
    this.#changed();
  }

  #add(event: StreamedEvent | StreamedText): void {
    const { writing } = this;
    if (event.type === 'text_delta')
      return void writing.set(event.runId, (writing.get(event.runId) ?? '').slice(0, event.offset) + event.text);
    if (['text_discarded', 'model_replied', 'run_ended'].includes(event.type)) writing.delete(event.runId);
    if (event.type === 'text_discarded' || this.events.push(event) <= this.#room) return;
    this.events.shift();
    this.#isWhole = false;
  }

  #changed(): void {
    if (this.#frame !== undefined) return;
    this.#frame = window.setTimeout(() => {
      this.#frame = undefined;
      this.show();
    }, FRAME_MS);
  }
}

export function useFeed(id: string): Feed {
  const [, setVersion] = useState(0);
  const [feed] = useState(() => new Feed(id, () => setVersion((version) => version + 1)));
  // A browser has six connections to a host, and hidden tabs must not hold them all.
  const visible = useVisible();
  useEffect(() => {
    const leaving = new AbortController();
    if (visible) void feed.follow(leaving.signal);
    return () => leaving.abort();
  }, [visible]);
  return feed;
}
