import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Script, ScriptRequest } from './script';
import { HTTP_ERRORS, pause, ScriptPlayer, type Played, type PlayedReply } from './script-player';
import { frame, sse, type Framed } from './wire-replies';
import { readRequest, type Api } from './wire-requests';

export interface ModelServer {
  /** The base URL, for `baseURL` or `OPENAI_BASE_URL`. */
  readonly url: string;
  /** The well-formed requests so far, unless `record` is false. */
  readonly requests: readonly ScriptRequest[];
  /** Throws if turns are left over, a request had no turn, or a request was malformed. */
  assertDone(): void;
  close(): Promise<void>;
}

export interface ModelServerOptions {
  /** Set to false under load, to keep no requests. */
  record?: boolean;
  /** Defaults to a free one. */
  port?: number;
}

const APIS: Record<string, Api> = { '/v1/chat/completions': 'chat', '/v1/responses': 'responses' };
const BROKEN_REPLY: PlayedReply = { kind: 'reply', text: 'This reply will not be', calls: [], finish: 'complete' };

/** Plays a script on loopback, over Chat Completions and Responses, streamed or not. */
export async function startModelServer(
  script: Script,
  { record, port = 0 }: ModelServerOptions = {},
): Promise<ModelServer> {
  const player = new ScriptPlayer(script, record);
  let serial = 0;
  const server = createServer({ keepAliveTimeout: 60_000 }, (incoming, response) => {
    serve(player, incoming, response, ++serial).catch(() => response.destroy());
  });
  await once(server.listen({ port, host: '127.0.0.1', backlog: 4_096 }), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests: player.requests,
    assertDone: () => player.assertDone(),
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

async function serve(player: ScriptPlayer, incoming: IncomingMessage, response: ServerResponse, serial: number) {
  const api = APIS[incoming.url?.split('?')[0] ?? ''];
  if (!api) return sendJson(response, 404, { error: { message: `Use ${Object.keys(APIS).join(' or ')}.` } });
  const json = Buffer.concat(await incoming.toArray()).toString();
  let request: ScriptRequest;
  try {
    request = player.receive(readRequest(api, json));
  } catch (error) {
    return void sendError(response, player.refuse(`Malformed request: ${(error as Error).message}.`));
  }
  const gone = new AbortController();
  let hungUp = false;
  response.once('close', () => {
    if (response.writableEnded || hungUp) return;
    request.aborted = true;
    gone.abort();
  });
  const turn = await player.play(request);
  await pause(turn.delayMs, gone.signal);
  if (sendError(response, turn)) return;
  const framed = frame(api, turn.kind === 'reply' ? turn : BROKEN_REPLY, request.body.model, serial);
  if (turn.kind === 'fault') {
    hungUp = turn.name === 'reset';
    return breakOff(response, turn.name, request.body.stream ? framed : undefined, api);
  }
  if (!request.body.stream) return sendJson(response, 200, framed.whole);
  await stream(response, framed, turn.chunkDelayMs, gone.signal);
}

function sendJson(response: ServerResponse, status: number, body: object, headers = {}): void {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

/** Sends the turn if it is an HTTP error, and says whether it was. */
function sendError(response: ServerResponse, turn: Played): boolean {
  const error = turn.kind === 'fault' && HTTP_ERRORS[turn.name];
  if (!error) return false;
  const { retryAfterMs: delay, message = error.message } = turn;
  const headers = delay === undefined ? {} : { 'retry-after': Math.ceil(delay / 1_000), 'retry-after-ms': delay };
  sendJson(response, error.status, { error: { message, type: error.code, code: error.code, param: null } }, headers);
  return true;
}

async function stream(response: ServerResponse, framed: Framed, delayMs: number | undefined, signal: AbortSignal) {
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  if (!delayMs) return void response.end(framed.opening + framed.pieces.join('') + framed.ending);
  response.write(framed.opening);
  for (const piece of framed.pieces) {
    await pause(delayMs, signal);
    response.write(piece);
  }
  response.end(framed.ending);
}

/** Begins a 200 and fails to finish it. A stall leaves the connection open. */
function breakOff(response: ServerResponse, how: string, framed: Framed | undefined, api: Api): void {
  const error = { message: 'The server had an error.', type: 'server_error', code: 'server_error' };
  if (how === 'error_in_stream' && !framed) return sendJson(response, 200, { error });
  response.writeHead(200, { 'content-type': framed ? 'text/event-stream' : 'application/json' });
  const begun = framed ? framed.opening + framed.pieces.slice(0, 2).join('') : '{"id":';
  if (how === 'cut_stream') response.end(begun);
  else if (how === 'error_in_stream') response.end(begun + sse(api === 'chat' ? { error } : { type: 'error', error }));
  else response.write(begun, () => how === 'reset' && response.socket?.resetAndDestroy());
}
