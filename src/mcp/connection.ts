import {
  type CallToolRequest,
  type CallToolResult,
  Client,
  ProtocolError,
  ProtocolErrorCode,
  SdkError,
  SdkErrorCode,
  type Tool,
} from '@modelcontextprotocol/client';
import { ToolError } from '../agents/tool';
import { isRecord, oneLine } from '../text';
import type { HttpServer, StdioServer } from './options';
import { createTransport } from './transports';

const PING_MS = 10_000;
/** The tool's own timeout ends a call, through its signal. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;
const MAX_LIST_PAGES = 1_000;

export interface CallOptions {
  write: boolean;
  signal: AbortSignal;
  /** How long reaching the server may take. Running out of it is known to have done nothing. */
  reachMs: number;
}

interface Session {
  client: Client;
  ready: Promise<void>;
  calls: number;
}

/** The line to one server. It is made again when it breaks, and a call that may have arrived is never sent twice. */
export class Connection {
  private current?: Session;
  private readonly sessions = new Set<Session>();
  private closed = false;
  /** Over stdio, asking which protocol a server speaks starts it twice, so that waits until the older one fails. */
  private negotiates: boolean;

  constructor(private readonly server: StdioServer | HttpServer) {
    this.negotiates = 'url' in server;
  }

  async listTools(): Promise<Tool[]> {
    const { client, ready } = this.session();
    try {
      await ready;
    } catch (error) {
      const tooOld = error instanceof ProtocolError && error.code === ProtocolErrorCode.UnsupportedProtocolVersion;
      if (!tooOld || this.negotiates) throw error;
      this.negotiates = true;
      return this.listTools();
    }
    return (await client.listTools()).tools;
  }

  /** Throws a ToolError only where the tool certainly did not run. */
  async call(tool: Tool, params: CallToolRequest['params'], options: CallOptions): Promise<CallToolResult> {
    // Checking the output could only turn a write that happened into an error.
    const toolDefinition = { ...tool, outputSchema: undefined };
    for (let attempt = 1; ; attempt++) {
      const session = await this.reach(options);
      session.calls++;
      try {
        return await session.client.callTool(params, {
          toolDefinition,
          signal: options.signal,
          timeout: NO_TIMEOUT_MS,
        });
      } catch (error) {
        if (isRefusal(error, options)) throw new ToolError(oneLine(error.message, 2_000));
        if (error instanceof ProtocolError || !neverArrived(error)) throw error;
        this.retire(session);
        if (attempt === 2) throw unreachable(error);
      } finally {
        session.calls--;
        if (session !== this.current) this.retire(session);
      }
    }
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.sessions].map((session) => end(session.client)));
  }

  private async reach({ write, reachMs }: CallOptions): Promise<Session> {
    if (this.closed) throw new ToolError('The connection to the MCP server has been closed.');
    const deadline = Date.now() + reachMs;
    try {
      const known = this.current;
      // A server that died unnoticed would otherwise make the write's outcome unknown.
      if (known && write) await within(deadline, this.probe(known, Math.min(PING_MS, reachMs / 2)));
      const session = this.session();
      await within(deadline, session.ready);
      return session;
    } catch (error) {
      throw unreachable(error);
    }
  }

  private async probe(session: Session, timeout: number): Promise<void> {
    await session.ready;
    try {
      await session.client.ping({ timeout });
    } catch (error) {
      // Any answer is a sign of life, and the stateless protocol has no ping.
      if (error instanceof ProtocolError || hasCode(error, SdkErrorCode.MethodNotSupportedByProtocolVersion)) return;
      // A server that is only busy with other calls is not replaced.
      if (session.calls > 0 && hasCode(error, SdkErrorCode.RequestTimeout)) return;
      this.retire(session);
    }
  }

  private session(): Session {
    if (this.current) return this.current;
    if (this.closed) throw new Error('closed');
    const { version } = require('../../package.json') as { version: string };
    const versionNegotiation = { mode: this.negotiates ? 'auto' : 'legacy' } as const;
    const client = new Client({ name: 'loopwright', version }, { versionNegotiation, listMaxPages: MAX_LIST_PAGES });
    const session: Session = { client, calls: 0, ready: client.connect(createTransport(this.server)) };
    session.ready.catch(() => this.retire(session));
    client.onclose = () => this.retire(session);
    this.sessions.add(session);
    return (this.current = session);
  }

  /** Takes a session out of use, and ends it once its calls are over: ending it sooner would lose their outcomes. */
  private retire(session: Session): void {
    if (this.current === session) this.current = undefined;
    if (session.calls === 0 && this.sessions.delete(session)) session.client.close().catch(() => {});
  }
}

async function end(client: Client): Promise<void> {
  const { transport } = client;
  if (transport && 'terminateSession' in transport && typeof transport.terminateSession === 'function') {
    // A courtesy to the server, which may be gone.
    await within(Date.now() + 2_000, transport.terminateSession()).catch(() => {});
  }
  await client.close();
}

function within(deadline: number, work: Promise<void>): Promise<void> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(
      () => reject(new SdkError(SdkErrorCode.RequestTimeout, 'Timed out')),
      deadline - Date.now(),
    );
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

const hasCode = (error: unknown, code: SdkErrorCode): boolean => error instanceof SdkError && error.code === code;

const REFUSALS: number[] = [
  ProtocolErrorCode.InvalidRequest,
  ProtocolErrorCode.MethodNotFound,
  ProtocolErrorCode.InvalidParams,
];

/** An internal error may have come halfway through a write. */
const isRefusal = (error: unknown, { write }: CallOptions): error is ProtocolError =>
  error instanceof ProtocolError &&
  (REFUSALS.includes(error.code) || (!write && error.code !== ProtocolErrorCode.InternalError));

/** No connection was made, or HTTP turned the request away, as it does when a restart has ended the session. */
const neverArrived = (error: unknown): boolean =>
  /^(HTTP (400|401|403|404|405|413|429)|ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|NOT_CONNECTED)$/.test(
    causeOf(error),
  );

/** A code and no more: an exception's text may quote a URL or a header. */
export function causeOf(error: unknown): string {
  let code = 'no answer';
  for (let cause = error, depth = 0; isRecord(cause) && depth < 5; depth++) {
    if (typeof cause.status === 'number') return `HTTP ${cause.status}`;
    if (typeof cause.code === 'string' || typeof cause.code === 'number') code = String(cause.code);
    cause = cause.cause ?? (isRecord(cause.data) ? cause.data.cause : undefined);
  }
  return code;
}

const unreachable = (cause: unknown): ToolError =>
  new ToolError(`The MCP server could not be reached (${causeOf(cause)}), so nothing was done.`, {
    retryable: true,
    cause,
  });
