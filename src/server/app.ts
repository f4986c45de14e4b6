import { OpenAPIHono, z } from '@hono/zod-openapi';
import type { MiddlewareHandler } from 'hono';
import { cors } from 'hono/cors';
import { secureHeaders } from 'hono/secure-headers';
import type { Agents } from '../agents/agent';
import type { LoopwrightClient } from '../client';
import { codecHandler } from '../encryption/codec-handler';
import { LoopwrightError, refuseUnknownOptions } from '../errors';
import { defaultLogger, type Logger } from '../log';
import { type KnownAgents, startVariants } from './agents';
import { type Authenticate, authenticator, type Token } from './callers';
import { addConsole } from './console-files';
import { type Guarded, identify, limitBody, needs, refuseCrossSite } from './guards';
import { addDetail, addLists, addStanding } from './reading';
import { Refusal, refuse } from './refusals';
import { type AddRoute, routeAdder } from './route';
import { session } from './schemas';
import { addDecisions, addInterruptions, addStart } from './steering';

export interface HandlerOptions<A extends Agents = Agents> {
  client: LoopwrightClient<A>;
  /** Default: `LOOPWRIGHT_TOKENS`, unless there is an `authenticate`. */
  tokens?: readonly Token[];
  /** Your own sign-in, for requests that carry none of the tokens. */
  authenticate?: Authenticate;
  /** With them, an unfit start is refused at once, and the OpenAPI document has each agent's input. */
  agents?: A;
  /** What the paths of requests begin with, such as `/agents`. */
  basePath?: string;
  /** The console links to it, and it may call the codec routes. Default: `LOOPWRIGHT_TEMPORAL_UI`. */
  temporalUi?: string;
  /** Gets unexpected errors. Default: JSON lines on standard output. */
  logger?: Logger;
}

export const HANDLER_OPTIONS = ['client', 'tokens', 'authenticate', 'agents', 'basePath', 'temporalUi', 'logger'];

export function createApp(options: HandlerOptions): OpenAPIHono<Guarded> {
  refuseUnknownOptions('createHandler', options, HANDLER_OPTIONS);
  const { client, logger = defaultLogger() } = options;
  if (!client)
    throw new LoopwrightError('invalid_setup', 'The server needs a client: pass { client: await connect() }.');
  const agents = options.agents as KnownAgents | undefined;
  const basePath = readBasePath(options.basePath);
  const temporalUi = readTemporalUi(options.temporalUi ?? process.env.LOOPWRIGHT_TEMPORAL_UI);
  const signedIn = identify(authenticator(options.tokens, options.authenticate));

  const app = new OpenAPIHono<Guarded>({ getPath: (request) => pathUnder(basePath, request) });
  app.onError((error, c) => refuse(c, error, logger));
  app.notFound((c) =>
    refuse(c, new Refusal('not_found', `There is no such route. ${basePath}/api/openapi.json lists them.`), logger),
  );
  app.use(browserRules(), (c, next) => (c.header('Cache-Control', 'no-store'), next()));

  const add = routeAdder(app, client, [refuseCrossSite, signedIn]);
  addStart(add, client, agents);
  addLists(add, client);
  addStanding(add, client);
  addDetail(add, logger);
  addDecisions(add);
  addInterruptions(add);
  add(
    {
      at: 'GET /session',
      name: 'session',
      summary: 'Who the caller is',
      right: 'any',
      gives: { 200: ['The caller.', session] },
    },
    (c) => c.json({ ...c.get('caller'), namespace: client.temporal.options.namespace, temporalUi }),
  );
  addDocument(app, add, basePath, agents);
  addCodec(app, client, signedIn, temporalUi);
  addConsole(app);
  return app;
}

const OUTSIDE = '/outside-the-base-path';

/** Left escaped, so that nothing in a run's id can bear on routing. */
function pathUnder(basePath: string, request: Request): string {
  const { pathname } = new URL(request.url);
  return `${pathname}/`.startsWith(`${basePath}/`) ? pathname.slice(basePath.length) || '/' : OUTSIDE;
}

function readBasePath(given = ''): string {
  if (/^(\/[\w~-][\w.~-]*)*\/?$/.test(given)) return given.replace(/\/$/, '');
  throw new LoopwrightError(
    'invalid_setup',
    `The base path must be a plain path, such as /agents, and not "${given}".`,
  );
}

function readTemporalUi(given?: string): string | undefined {
  if (!given?.trim()) return undefined;
  const url = URL.parse(given);
  if (url && /^https?:$/.test(url.protocol)) return url.origin + url.pathname.replace(/\/+$/, '');
  throw new LoopwrightError('invalid_setup', "The Temporal UI's address must be a URL, such as http://localhost:8233.");
}

function browserRules(): MiddlewareHandler {
  const [self, none] = [["'self'"], ["'none'"]];
  return secureHeaders({
    contentSecurityPolicy: {
      defaultSrc: none,
      scriptSrc: self,
      styleSrc: self,
      imgSrc: self,
      connectSrc: self,
      baseUri: none,
      formAction: none,
      frameAncestors: none,
      requireTrustedTypesFor: ["'script'"],
    },
    xFrameOptions: 'DENY',
    // With no referrer at all, browsers send "Origin: null", which would pass for another site's.
    referrerPolicy: 'same-origin',
    // That is for the host to say, since it binds the whole domain.
    strictTransportSecurity: false,
  });
}

function addDocument(app: OpenAPIHono<Guarded>, add: AddRoute, basePath: string, agents?: KnownAgents): void {
  const { version } = require('../../package.json') as { version: string };
  app.openAPIRegistry.registerComponent('securitySchemes', 'token', { type: 'http', scheme: 'bearer' });
  add(
    {
      at: 'GET /openapi.json',
      name: 'openapi',
      summary: 'This document',
      right: 'any',
      gives: { 200: ['OpenAPI 3.1.', z.looseObject({})] },
    },
    (c) => {
      const document = app.getOpenAPI31Document({
        openapi: '3.1.0',
        info: { title: 'Loopwright', version },
        servers: [{ url: basePath || '/' }],
      });
      if (agents) Object.assign(document.components?.schemas?.Start ?? {}, { oneOf: startVariants(agents) });
      return c.json(document);
    },
  );
}

/** The Temporal UI sends a page of history at once. */
const CODEC_BODY_BYTES = 16_000_000;

function addCodec(
  app: OpenAPIHono<Guarded>,
  client: LoopwrightClient,
  signedIn: MiddlewareHandler,
  temporalUi?: string,
): void {
  const origin = temporalUi && new URL(temporalUi).origin;
  const allowHeaders = ['Authorization', 'Authorization-Extras', 'Content-Type', 'X-Namespace'];
  const share = cors({ origin: origin ?? [], allowMethods: ['POST'], allowHeaders, credentials: true });
  const fromUiOrHere: MiddlewareHandler = (c, next) =>
    (origin && c.req.header('origin') === origin ? share : refuseCrossSite)(c, next);
  const handle = codecHandler(client.temporal.options.dataConverter);
  const paths = ['/codec/encode', '/codec/decode'];
  app.on(['POST', 'OPTIONS'], paths, fromUiOrHere, signedIn, needs('decode'), limitBody(CODEC_BODY_BYTES), (c) =>
    handle(c.req.raw),
  );
}
