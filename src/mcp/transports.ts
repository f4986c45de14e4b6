import type { ChildProcess } from 'node:child_process';
import type { Socket } from 'node:net';
import {
  isJSONRPCRequest,
  ProtocolErrorCode,
  StreamableHTTPClientTransport,
  type Transport,
} from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import type { HttpServer, StdioServer } from './options';

/** Servers often send a result twice, as text and as structured content. */
const MAX_MESSAGE_BYTES = 128 * 1024 * 1024;

/** Neither transport keeps the process alive while it is idle, so a worker that has shut down can exit. */
export function createTransport(server: StdioServer | HttpServer): Transport {
  if ('url' in server) {
    return new WatchfulHttp(new URL(server.url), {
      requestInit: { headers: server.headers },
      fetch: withoutStandingStream,
    });
  }
  const { command, args, cwd } = server;
  const env = Object.entries(server.env ?? {}).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return new BackgroundStdio({ command, args, cwd, env: Object.fromEntries(env), maxBufferSize: MAX_MESSAGE_BYTES });
}

/** The standing stream carries only a server's own announcements, and 405 is the protocol's way to go without. */
const withoutStandingStream = async (url: string | URL, init?: RequestInit): Promise<Response> =>
  init?.method === 'GET' && !new Headers(init.headers).has('last-event-id')
    ? new Response(null, { status: 405 })
    : fetch(url, init);

/** Fails a request whose stream has ended for good with no answer, where the SDK would wait out the timeout. */
class WatchfulHttp extends StreamableHTTPClientTransport {
  override send(...[message, options]: Parameters<StreamableHTTPClientTransport['send']>): Promise<void> {
    if (!isJSONRPCRequest(message)) return super.send(message, options);
    const error = {
      code: ProtocolErrorCode.InternalError,
      message: 'The connection ended before the server answered.',
    };
    // The SDK ignores this for a request that has had its answer.
    const onRequestStreamEnd = () => this.onmessage?.({ jsonrpc: '2.0', id: message.id, error });
    return super.send(message, { onRequestStreamEnd, ...options });
  }
}

class BackgroundStdio extends StdioClientTransport {
  override async start(): Promise<void> {
    await super.start();
    for (const handle of this.handles()) handle?.unref();
  }

  override async close(): Promise<void> {
    for (const handle of this.handles()) handle?.ref();
    await super.close();
  }

  private handles() {
    // The SDK has no public way to its child process.
    const child = Reflect.get(this, '_process') as ChildProcess | undefined;
    return [child, child?.stdin as Socket | undefined, child?.stdout as Socket | undefined];
  }
}
