// What a request must pass before its route sees it.
import type { Context, MiddlewareHandler } from 'hono';
import { MAX } from '../loop/limits';
import type { Caller, Right } from './callers';
import { Refusal } from './refusals';

export interface Guarded {
  Variables: { caller: Caller };
}

/** Room for the largest input that a run takes, and the rest of its request. */
const BODY_BYTES = MAX.payloadBytes + 48_576;

/** Hono's own fails on a chunked body unless the adapter may replace the global `Request`, and spoils the connection. */
export const limitBody =
  (most = BODY_BYTES): MiddlewareHandler =>
  async (c, next) => {
    const tooLarge = () =>
      new Refusal('too_large', `A body may take ${most} bytes. Give the agent a tool that reads the rest.`);
    const { url, method, headers } = c.req.raw;
    if (Number(headers.get('content-length')) > most) throw tooLarge();
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of c.req.raw.body?.values({ preventCancel: true }) ?? []) {
      size += chunk.length;
      chunks.push(chunk);
      if (size <= most) continue;
      c.header('Connection', 'close');
      throw tooLarge();
    }
    c.req.raw = new Request(url, { method, headers, body: Buffer.concat(chunks) });
    await next();
  };

/** A host's cookie goes along with another site's request, so a credential alone does not show intent. */
export const refuseCrossSite: MiddlewareHandler = (c, next) => {
  const [site, origin] = [c.req.header('sec-fetch-site'), c.req.header('origin')];
  // Behind a proxy only the browser knows the public origin; it withholds its word on plain HTTP.
  const isOwn = site
    ? site === 'same-origin' || site === 'none'
    : origin === undefined || URL.parse(origin)?.host === new URL(c.req.url).host;
  if (isOwn) return next();
  throw new Refusal('cross_site', 'Requests from other sites are refused. Call this API from your server.');
};

export const identify =
  (authenticate: (request: Request) => Promise<Caller | undefined>): MiddlewareHandler<Guarded> =>
  async (c, next) => {
    const caller = await authenticate(c.req.raw);
    if (!caller) throw new Refusal('unauthenticated', 'Send a valid token, as "Authorization: Bearer <token>".');
    c.set('caller', caller);
    await next();
  };

export function demand(c: Context<Guarded>, right: Right, action = 'This request'): void {
  const { name, rights } = c.get('caller');
  if (!rights.includes(right))
    throw new Refusal('forbidden', `${action} needs the ${right} right, which ${name} lacks.`);
}

export const needs =
  (right: Right): MiddlewareHandler<Guarded> =>
  (c, next) => {
    demand(c, right);
    return next();
  };

export const requireJson: MiddlewareHandler = (c, next) => {
  if (/^application\/json\s*(;|$)/i.test(c.req.header('content-type') ?? '')) return next();
  throw new Refusal('not_json', 'Send the body as JSON, with "Content-Type: application/json".');
};
