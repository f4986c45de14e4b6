// The HTTP API and the console, as a fetch handler or a server of their own.
import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createAdaptorServer } from '@hono/node-server';
import type { Agents } from '../agents/agent';
import { LoopwrightError, refuseUnknownOptions } from '../errors';
import { createApp, HANDLER_OPTIONS, type HandlerOptions } from './app';

export type { HandlerOptions } from './app';
export { type Authenticate, type Caller, type Right, RIGHTS, type Token } from './callers';

/** A function from `Request` to `Response`, to mount in your own application. */
export function createHandler<A extends Agents>(options: HandlerOptions<A>): (request: Request) => Promise<Response> {
  const app = createApp(options as unknown as HandlerOptions);
  return async (request) => app.fetch(request);
}

export interface ServeOptions<A extends Agents = Agents> extends HandlerOptions<A> {
  /** Default: 8234. 0 picks a free one. */
  port?: number;
  /** Default: 127.0.0.1. */
  host?: string;
}

export interface RunningServer {
  /** Where the console is, with no last slash. The API is under `/api`. */
  url: string;
  /** Leaves the client open. */
  close(): Promise<void>;
}

/** Event streams never end by themselves, so closing gives requests only this long. */
const CLOSING_MS = 1000;

export async function serve<A extends Agents>(options: ServeOptions<A>): Promise<RunningServer> {
  refuseUnknownOptions('serve', options, [...HANDLER_OPTIONS, 'port', 'host']);
  const { port = 8234, host = '127.0.0.1', ...rest } = options;
  // Tools and model drivers may share this process, so the global Request and Response stay as they are.
  const server = createAdaptorServer({ fetch: createHandler(rest), overrideGlobalObjects: false }) as Server;
  try {
    await once(server.listen(port, host), 'listening');
  } catch (cause) {
    const message = `The server cannot listen on ${host}, port ${port} (${(cause as Error).message}). Choose another port or host.`;
    throw new LoopwrightError('invalid_setup', message, { cause });
  }
  const authority = `${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
  return {
    url: `http://${authority}${rest.basePath ?? ''}`.replace(/\/$/, ''),
    async close() {
      const timer = setTimeout(() => server.closeAllConnections(), CLOSING_MS);
      await new Promise((closed) => server.close(closed));
      clearTimeout(timer);
    },
  };
}
