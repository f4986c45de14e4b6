// Who is calling, and what they may do.
import { hash, timingSafeEqual } from 'node:crypto';
import { z } from 'zod';
import { LoopwrightError } from '../errors';
import { MAX } from '../loop/limits';

export const RIGHTS = ['read', 'start', 'approve', 'budget', 'decode'] as const;
export type Right = (typeof RIGHTS)[number];

export interface Caller {
  /** Recorded on the caller's decisions and messages. */
  name: string;
  rights: readonly Right[];
}

export interface Token extends Caller {
  token: string;
}

type Unknown = undefined | null | false;
/** Gives the caller of a request, or nothing if it is not signed in. It must not read the body. */
export type Authenticate = (request: Request) => Caller | Unknown | Promise<Caller | Unknown>;

const SHORTEST_TOKEN = 24;
const TOKENS_FORM =
  'Write each as name:rights:token, as in LOOPWRIGHT_TOKENS="on-call:read+approve:$(openssl rand -hex 24)".';

const caller = z.object({
  name: z.string().trim().min(1).max(MAX.nameChars),
  rights: z.array(z.enum(RIGHTS, `the rights are ${RIGHTS.join(', ')}`)),
});
const token = caller.extend({
  token: z
    .string()
    .regex(/^[!-~]*$/, 'it must be ASCII, with no spaces')
    .min(SHORTEST_TOKEN, `it must have at least ${SHORTEST_TOKEN} characters`),
});

/** Tokens are tried first, then the host's own function. With neither, `LOOPWRIGHT_TOKENS` must name some. */
export function authenticator(given: readonly Token[] | undefined, host: Authenticate | undefined) {
  const tokens = checkTokens(given ?? (host ? [] : readTokens(process.env.LOOPWRIGHT_TOKENS)));
  if (tokens.length === 0 && !host)
    throw new LoopwrightError('invalid_setup', `The server needs a token. ${TOKENS_FORM}`);
  const known = tokens.map(({ token: secret, ...holder }) => ({ digest: digestOf(secret), holder }));

  return async (request: Request): Promise<Caller | undefined> => {
    const sent = digestOf(/^bearer +(\S+)$/i.exec(request.headers.get('authorization') ?? '')?.[1] ?? '');
    // Digests are of one length and all are compared, so the time taken tells nothing of any token.
    const [match] = known.filter(({ digest }) => timingSafeEqual(digest, sent));
    const found = match?.holder ?? (await host?.(request));
    if (!found) return undefined;
    const checked = caller.safeParse(found);
    if (checked.success) return checked.data;
    throw new Error(`authenticate must return { name, rights } or nothing. ${z.prettifyError(checked.error)}`);
  };
}

/** Reads `name:right+right:token` entries, which commas or line breaks separate. */
export function readTokens(text = ''): Token[] {
  const entries = text.split(/[,\r\n]/).filter((entry) => entry.trim());
  return entries.map((entry) => {
    const [name = '', rights = '', ...secret] = entry.split(':').map((part) => part.trim());
    return { name, rights: rights.split('+').map((right) => right.trim() as Right), token: secret.join(':') };
  });
}

/** Entries are named by position: in a malformed one, any part may be the secret. */
function checkTokens(tokens: readonly Token[]): Token[] {
  return tokens.map((entry, index) => {
    const wrong = (problem: string) => new LoopwrightError('invalid_setup', `Token ${index + 1} ${problem}`);
    const { data, error } = token.safeParse(entry);
    const issue = error?.issues[0];
    if (!data) throw wrong(`is wrong in its ${String(issue?.path[0] ?? 'form')}: ${issue?.message}. ${TOKENS_FORM}`);
    const first = tokens.findIndex((other) => other.token === data.token);
    if (first < index) throw wrong(`is the same as token ${first + 1}. Give each name its own.`);
    return data;
  });
}

const digestOf = (secret: string): Buffer => hash('sha256', secret, 'buffer');
