import { StringDecoder } from 'node:string_decoder';
import { createParser } from 'eventsource-parser';
import type { Endpoint } from './endpoint';
import { fault, sortProviderError, sortThrown } from './errors';
import type { GenerateOptions, ModelFault, ModelReply, ModelRequest } from './model';
import type { OpenAIClient } from './options';
import { Draft, fieldsOf, toReply, type Protocol, type ReplyReader } from './reply';

/** Past either limit a reply counts as cut. Both are far above what the largest output cap yields. */
const MAX_REPLY_CHARACTERS = 4_000_000;
const MAX_STREAM_BYTES = 64 * 1024 * 1024;

/** Reasoning can be silent for minutes, but a pause in mid-sentence is a stall much sooner. */
const IDLE_MS = { thinking: 240_000, writing: 60_000 };
/** Waiting briefly for the end of a finished stream keeps its connection for the next call. */
const LINGER_MS = 250;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface Line {
  client: OpenAIClient;
  endpoint: Endpoint;
  protocol: Protocol;
  idleTimeout?: number;
}

/** One HTTP request and its reply. */
export async function exchange(
  line: Line,
  request: ModelRequest,
  { signal, onText }: GenerateOptions,
): Promise<ModelReply | ModelFault> {
  if (signal.aborted) return fault('aborted', 'the call was aborted', false);
  const body = line.protocol.encode(request);
  const draft = new Draft(onText);
  const reader = line.protocol.read(draft);
  const watch = watchSilence(signal, () => {
    if (draft.ended) return LINGER_MS;
    return line.idleTimeout ?? (draft.writing || draft.finish ? IDLE_MS.writing : IDLE_MS.thinking);
  });
  let broken: ModelReply | ModelFault | undefined;
  try {
    await readBody(await post(line, body, watch.signal), draft, reader, watch.heard);
  } catch (thrown) {
    broken = sortThrown(thrown);
  } finally {
    watch.stop();
  }
  reader.close();
  if (draft.error) return sortProviderError({ error: draft.error });
  // Once the provider has said why it stopped, a broken connection loses only the usage.
  if (draft.finish) return toReply(draft, draft.finish, line.endpoint);
  if (signal.aborted) return fault('aborted', 'the call was aborted', true);
  if (watch.signal.aborted && !draft.ended) {
    return fault('transient', `the reply stalled for ${watch.limit() / 1_000} s (idleTimeout sets this limit)`, true);
  }
  const hint = draft.characters === 0 ? ' (if it always does, check baseURL and api)' : '';
  return (!draft.ended && broken) || fault('transient', `the reply ended before it was finished${hint}`, true);
}

async function post({ client, endpoint, protocol }: Line, body: Buffer, signal: AbortSignal) {
  const headers = { 'content-type': 'application/json' };
  // The Azure client finds the deployment's name in the metadata when it cannot read the body.
  const options = {
    body,
    headers,
    signal,
    maxRetries: 0,
    timeout: LONGEST_TIMER_MS,
    __metadata: { model: endpoint.model },
  };
  const response = await client.post(protocol.path, options).asResponse();
  return (response.body ?? []) as AsyncIterable<Uint8Array>;
}

/** A signal that aborts with `outer`, or when nothing has been heard for the current limit. */
function watchSilence(outer: AbortSignal, limit: () => number) {
  const controller = new AbortController();
  const abort = () => controller.abort();
  let timer = setTimeout(abort, limit());
  outer.addEventListener('abort', abort);
  return {
    signal: controller.signal,
    limit,
    heard() {
      clearTimeout(timer);
      timer = setTimeout(abort, limit());
    },
    stop() {
      clearTimeout(timer);
      outer.removeEventListener('abort', abort);
    },
  };
}

async function readBody(body: AsyncIterable<Uint8Array>, draft: Draft, reader: ReplyReader, heard: () => void) {
  const decoder = new StringDecoder();
  let events = 0;
  const parser = createParser({
    onEvent: ({ data }) => void (events++, take(data, draft, (event) => reader.event(event))),
  });
  let start = '';
  let plain: boolean | undefined;
  let bytes = 0;
  for await (const chunk of body) {
    const before = events;
    let text = decoder.write(chunk);
    // Content types are often wrong, so the first character tells JSON from events.
    if (plain === undefined && (text = text.trimStart()) !== '') plain = text.startsWith('{');
    if (plain) start += text;
    else parser.feed(text);
    // Keep-alive comments say nothing about the model.
    if (plain || events > before) heard();
    if (draft.error) return;
    if ((bytes += chunk.length) > MAX_STREAM_BYTES || draft.characters > MAX_REPLY_CHARACTERS) {
      draft.finish = 'cut';
      return;
    }
  }
  if (plain) take(start, draft, (whole) => reader.whole(whole));
  else parser.feed('\n\n');
  if (draft.characters > MAX_REPLY_CHARACTERS) draft.finish = 'cut';
}

function take(data: string, draft: Draft, read: (fields: Record<string, unknown>) => void): void {
  if (draft.ended || draft.error || data.trim() === '') return;
  if (data.startsWith('[DONE]')) return void (draft.ended = true);
  let fields;
  try {
    fields = fieldsOf(JSON.parse(data));
  } catch {
    // Skipping it could drop a piece from the middle of a call's arguments.
    if (!draft.finish) draft.error = 'the server sent something that is not JSON';
    return;
  }
  draft.writing = false;
  if (fields.error) draft.error = fields.error;
  else read(fields);
}
