import { createHmac, randomUUID, timingSafeEqual } from 'node:crypto';

/** The parts of an HTTP request that middleware may read. Header names are in lower case. */
export interface Request {
  method: string;
  path: string;
  ip: string;
  headers: Record<string, string | undefined>;
  body?: string;
  /** Set by `authenticate` once the caller's token has been checked. */
  user?: User;
}

export interface Response {
  status: number;
  headers: Record<string, string>;
  body: unknown;
}

export type Handler = (request: Request) => Response;
export type Middleware = (request: Request, next: Handler) => Response;

export interface User {
  id: string;
  scopes: string[];
  /** Names the token, so that it can be revoked without changing the signing key. */
  tokenId: string;
}

/** What a token asserts. Times are in seconds since the epoch, as in a JSON Web Token. */
interface Claims {
  sub: string;
  scope: string;
  jti: string;
  iat: number;
  exp: number;
}

export interface AuthOptions {
  /** Signing keys, the newest first. Tokens signed with an older key stay valid until they expire. */
  secrets: string[];
  /** Paths that need no token. One that ends in `/*` covers everything below it. */
  publicPaths?: string[];
  /** Asked after the signature and the expiry have been checked, so it never sees a forged id. */
  isRevoked?: (tokenId: string) => boolean;
  /** The time in milliseconds. Tests pass their own clock. */
  now?: () => number;
}

type Problem = 'missing_token' | 'malformed_token' | 'bad_signature' | 'expired_token' | 'revoked_token';

const MESSAGES: Record<Problem, string> = {
  missing_token: 'Send a token in the Authorization header, as "Bearer <token>".',
  malformed_token: 'The token is not in the form that this service issues.',
  bad_signature: 'The token was not signed by this service, or was changed afterwards.',
  expired_token: 'The token has expired. Sign in again to get a new one.',
  revoked_token: 'The token has been revoked. Sign in again to get a new one.',
};

/** Servers disagree a little about the time; a token is not refused over a few seconds. */
const CLOCK_SKEW_SECONDS = 30;
const DEFAULT_LIFETIME_SECONDS = 60 * 60;
const MIN_SECRET_LENGTH = 32;
/** Far above any token that we issue. Longer ones are refused before any hashing is done. */
const MAX_TOKEN_LENGTH = 4096;

export function json(status: number, body: unknown, headers: Record<string, string> = {}): Response {
  return { status, headers: { 'content-type': 'application/json', ...headers }, body };
}

/** Issues a token of the form `<claims>.<signature>`, both in base64url, signed with the newest key. */
export function issueToken(
  options: AuthOptions,
  userId: string,
  scopes: string[],
  lifetimeSeconds = DEFAULT_LIFETIME_SECONDS,
): string {
  const iat = secondsNow(options);
  const claims: Claims = { sub: userId, scope: scopes.join(' '), jti: randomUUID(), iat, exp: iat + lifetimeSeconds };
  const payload = Buffer.from(JSON.stringify(claims)).toString('base64url');
  return `${payload}.${sign(payload, options.secrets[0]).toString('base64url')}`;
}

/** Lets a request through if its path is public or it carries a valid token, and answers 401 otherwise. */
export function authenticate(options: AuthOptions): Middleware {
  checkSecrets(options.secrets);
  return (request, next) => {
    if (isPublic(request.path, options.publicPaths ?? [])) return next(request);
    const token = bearerToken(request);
    if (token === undefined) return unauthorized('missing_token');
    const user = verifyToken(token, options);
    if (typeof user === 'string') return unauthorized(user);
    return next({ ...request, user });
  };
}

/** Answers 403 unless the caller holds `scope`. It must come after `authenticate`. */
export function requireScope(scope: string): Middleware {
  return (request, next) => {
    if (!request.user) return unauthorized('missing_token');
    if (request.user.scopes.some((held) => covers(held, scope))) return next(request);
    return json(
      403,
      { error: 'insufficient_scope', message: `This needs the scope "${scope}".` },
      { 'www-authenticate': `Bearer error="insufficient_scope", scope="${scope}"` },
    );
  };
}

/** `notes:*` covers `notes:read` and `notes:write`, but not `notebooks:read`. */
function covers(held: string, wanted: string): boolean {
  return held === wanted || (held.endsWith(':*') && wanted.startsWith(held.slice(0, -1)));
}

/** A short key is a mistake in the deployment, so it stops the service at start-up and not at the first request. */
function checkSecrets(secrets: string[]): void {
  if (secrets.length === 0) throw new Error('Give at least one signing key in "secrets".');
  const weak = secrets.findIndex((secret) => secret.length < MIN_SECRET_LENGTH);
  if (weak >= 0) throw new Error(`Signing key ${weak + 1} is shorter than ${MIN_SECRET_LENGTH} characters.`);
}

function isPublic(path: string, patterns: string[]): boolean {
  return patterns.some((pattern) =>
    pattern.endsWith('/*') ? path.startsWith(pattern.slice(0, -1)) : path === pattern,
  );
}

/** The scheme is case-insensitive. Tokens in the query string are ignored, because URLs end up in logs. */
function bearerToken(request: Request): string | undefined {
  return /^bearer +(\S+)$/i.exec(request.headers.authorization?.trim() ?? '')?.[1];
}

/** The signature is checked first: nothing in the claims can be trusted, or even parsed safely, before that. */
function verifyToken(token: string, options: AuthOptions): User | Problem {
  const [payload, signature, ...rest] = token.split('.');
  if (token.length > MAX_TOKEN_LENGTH || !payload || !signature || rest.length > 0) return 'malformed_token';

  const given = Buffer.from(signature, 'base64url');
  if (!options.secrets.some((secret) => sameBytes(given, sign(payload, secret)))) return 'bad_signature';

  const claims = readClaims(payload);
  if (!claims) return 'malformed_token';

  const now = secondsNow(options);
  if (claims.iat > now + CLOCK_SKEW_SECONDS) return 'malformed_token';
  if (claims.exp < now - CLOCK_SKEW_SECONDS) return 'expired_token';
  if (options.isRevoked?.(claims.jti)) return 'revoked_token';

  return { id: claims.sub, scopes: claims.scope.split(' ').filter(Boolean), tokenId: claims.jti };
}

/** Other services share our keys, so a valid signature does not prove that the claims have our shape. */
function readClaims(payload: string): Claims | undefined {
  try {
    const claims = JSON.parse(Buffer.from(payload, 'base64url').toString());
    const texts = [claims.sub, claims.scope, claims.jti].every((value) => typeof value === 'string');
    const times = [claims.iat, claims.exp].every(Number.isFinite);
    return texts && times && claims.sub !== '' ? claims : undefined;
  } catch {
    return undefined;
  }
}

function sign(payload: string, secret: string): Buffer {
  return createHmac('sha256', secret).update(payload).digest();
}

/** Takes the same time wherever the first difference lies, so that a signature cannot be guessed byte by byte. */
function sameBytes(a: Buffer, b: Buffer): boolean {
  return a.length === b.length && timingSafeEqual(a, b);
}

function secondsNow({ now = Date.now }: AuthOptions): number {
  return Math.floor(now() / 1000);
}

/** RFC 6750: a request with no token gets the bare challenge, and one with a bad token is told so. */
function unauthorized(problem: Problem): Response {
  const challenge = problem === 'missing_token' ? 'Bearer' : 'Bearer error="invalid_token"';
  return json(401, { error: problem, message: MESSAGES[problem] }, { 'www-authenticate': challenge });
}
