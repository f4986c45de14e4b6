// Every error leaves as `{ "error": { "code", "message" } }`, under the status of its code.
import type { Context } from 'hono';
import { HTTPException } from 'hono/http-exception';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { type ErrorCode, LoopwrightError } from '../errors';
import { describeError, type Logger } from '../log';

type HttpCode = 'unauthenticated' | 'forbidden' | 'cross_site' | 'too_large' | 'not_json' | 'internal';

const STATUS: Record<ErrorCode | HttpCode, ContentfulStatusCode> = {
  invalid_input: 400,
  unauthenticated: 401,
  forbidden: 403,
  cross_site: 403,
  not_found: 404,
  id_in_use: 409,
  refused: 409,
  cancelled: 410,
  terminated: 410,
  too_large: 413,
  not_json: 415,
  internal: 500,
  invalid_definition: 500,
  invalid_setup: 500,
  no_worker: 503,
  unreachable: 503,
};

export class Refusal extends Error {
  constructor(
    readonly code: keyof typeof STATUS,
    message: string,
  ) {
    super(message);
  }
}

/** What the caller is told. The text of an unexpected exception may hold secrets, so it goes only to the log. */
export function problemOf(error: unknown, log: Logger): Pick<Refusal, 'code' | 'message'> {
  if (error instanceof Refusal || error instanceof LoopwrightError) return { code: error.code, message: error.message };
  if (error instanceof HTTPException && error.status === 400) return { code: 'invalid_input', message: error.message };
  log.error({ error: describeError(error) }, 'An HTTP request failed');
  return { code: 'internal', message: "The request failed. The server's log has the cause." };
}

export function refuse(c: Context, error: unknown, log: Logger): Response {
  const problem = problemOf(error, log);
  if (problem.code === 'unauthenticated') c.header('WWW-Authenticate', 'Bearer');
  return c.json({ error: problem }, STATUS[problem.code]);
}
