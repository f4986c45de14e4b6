// `run.events()` as server-sent events.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Context } from 'hono';
import { type SSEMessage, streamSSE } from 'hono/streaming';
import type { EventOptions, RunHandle } from '../client';
import { LoopwrightError } from '../errors';
import type { Logger } from '../log';
import { problemOf } from './refusals';

/** Well inside the minute after which proxies drop a quiet connection. */
const KEEP_ALIVE_MS = 15_000;
/** A resumed stream may have nothing to say for days. */
const RESUME_WAIT_MS = 1000;

export async function eventStream(c: Context, run: RunHandle, options: EventOptions, log: Logger): Promise<Response> {
  const leaving = new AbortController();
  const signal = AbortSignal.any([leaving.signal, c.req.raw.signal]);
  // Nobody reads or cancels the body of a HEAD request.
  const isHead = c.req.method === 'HEAD';
  const messages = messagesOf(run, { ...options, signal, ...(isHead && { follow: false }) });

  // The status waits for the first message, so that a bad cursor or a missing worker is an ordinary error.
  const first = messages.next();
  const patience = options.cursor || options.last === 0 ? RESUME_WAIT_MS : KEEP_ALIVE_MS;
  const early = await Promise.race([first, sleep(patience, undefined, { ref: false })]);
  // 204 is how an EventSource is told to stop reconnecting.
  if (early?.done || isHead) return c.body(null, early?.done ? 204 : 200);

  c.header('X-Accel-Buffering', 'no');
  return streamSSE(c, async (stream) => {
    stream.onAbort(() => leaving.abort());
    const keepAlive = () => stream.write(': keep-alive\n\n');
    const timer = setInterval(keepAlive, KEEP_ALIVE_MS);
    signal.addEventListener('abort', () => clearInterval(timer));
    try {
      if (!early) await keepAlive();
      for (let next = await first; !next.done; next = await messages.next()) await stream.writeSSE(next.value);
      await stream.writeSSE({ event: 'end', data: '{}' });
    } catch (error) {
      await stream.writeSSE({ event: 'error', data: JSON.stringify({ error: problemOf(error, log) }) });
    } finally {
      leaving.abort();
    }
  });
}

async function* messagesOf(run: RunHandle, options: EventOptions): AsyncGenerator<SSEMessage, void> {
  let { cursor } = options;
  try {
    for await (const event of run.events(options)) {
      cursor = event.cursor || cursor;
      yield { id: cursor, data: JSON.stringify(event) };
    }
  } catch (error) {
    // Only live text needs the store, so a server without it still gives the events.
    if (!(options.text && error instanceof LoopwrightError && error.code === 'invalid_setup')) throw error;
    yield { event: 'text_unavailable', data: JSON.stringify({ message: error.message }) };
    yield* messagesOf(run, { ...options, cursor, text: false });
  }
}
