// How a route is declared: one statement gives its right, its validation and its page in the OpenAPI document.
import { type OpenAPIHono, type RouteConfig, z } from '@hono/zod-openapi';
import type { Context, MiddlewareHandler } from 'hono';
import type { LoopwrightClient, RunHandle } from '../client';
import { oneLine } from '../text';
import type { Right } from './callers';
import { type Guarded, limitBody, needs, requireJson } from './guards';
import { Refusal } from './refusals';
import { fromSegment } from './run-path';
import { problem } from './schemas';

type Place = `${'GET' | 'POST'} /${string}`;

interface Route<At extends Place, Query extends z.ZodRawShape, Body extends z.ZodType> {
  /** Such as `GET /runs/{id}`. */
  at: At;
  name: string;
  summary: string;
  /** `any` asks only for a credential. */
  right: Right | 'any';
  query?: Query;
  headers?: z.ZodRawShape;
  body?: Body;
  /** By status: what it means, its schema, and its media type if that is not JSON. */
  gives: Record<number, [description: string, schema?: z.ZodType, type?: string]>;
}

type Given<At, Query extends z.ZodRawShape, Body> = {
  query: z.output<z.ZodObject<Query>>;
  body: z.output<Body>;
  run: At extends `${string}{id}${string}` ? RunHandle : undefined;
};

export type AddRoute = <
  At extends Place,
  Query extends z.ZodRawShape = Record<never, never>,
  Body extends z.ZodType = z.ZodUndefined,
>(
  route: Route<At, Query, Body>,
  handle: (c: Context<Guarded>, given: Given<At, Query, Body>) => Response | Promise<Response>,
) => void;

export const flag = z.stringbool().optional().openapi({ type: 'boolean' });
export const whole = (minimum: number, maximum: number) =>
  z.coerce.number<string>().int().min(minimum).max(maximum).openapi({ type: 'integer', minimum, maximum });

export const routeAdder =
  (app: OpenAPIHono<Guarded>, client: LoopwrightClient, entrance: MiddlewareHandler[]): AddRoute =>
  (route, handle) => {
    const { right, body } = route;
    const middleware = [
      ...entrance,
      ...(right === 'any' ? [] : [needs(right)]),
      ...(body ? [requireJson, limitBody()] : []),
    ];
    async function answer(c: Context<Guarded>): Promise<Response> {
      const segment = c.req.param('id');
      const run = segment && (await findRun(client, fromSegment(segment)));
      // The library infers types from a literal route, and this one is built; `AddRoute` has the same types.
      return handle(c, { run, query: c.req.valid('query' as never), body: c.req.valid('json' as never) } as never);
    }
    app.openapi({ ...describe(route), middleware }, answer as never, (result) => {
      if (!result.success) throw invalid(result.target === 'json' ? 'body' : result.target, result.error);
    });
  };

async function findRun(client: LoopwrightClient, id: string): Promise<RunHandle> {
  if (Buffer.byteLength(id) > 1000) throw new Refusal('not_found', 'No run has so long an id.');
  const run = client.run(id);
  // The namespace may hold other workflows, which no right here lets anyone read or signal.
  await run.describe();
  return run;
}

function invalid(part: string, { issues }: z.ZodError): Refusal {
  const faults = issues.slice(0, 5).map(({ path, message }) => [path.join('.'), message].filter(Boolean).join(': '));
  return new Refusal('invalid_input', `The ${part} is wrong. ${oneLine(faults.join('; '), 600)}.`);
}

function describe(route: Route<Place, z.ZodRawShape, z.ZodType>): RouteConfig {
  const { at, name, summary, right, query = {}, headers, body, gives } = route;
  const [method = '', path = ''] = at.split(' ');
  const params = (path.match(/(?<=\{)\w+/g) ?? []).map((param) => [param, z.string()]);
  const responses = Object.entries({ ...gives, default: ['An error', problem] as (typeof gives)[number] }).map(
    ([status, [description, schema, type = 'application/json']]) => [
      status,
      { description, content: schema && { [type]: { schema } } },
    ],
  );
  return {
    method: method.toLowerCase() as 'get' | 'post',
    path: `/api${path}`,
    operationId: name,
    summary,
    security: [{ token: right === 'any' ? [] : [right] }],
    request: {
      params: z.object(Object.fromEntries(params)),
      query: z.strictObject(query),
      headers: headers && z.object(headers),
      body: body && { required: true, content: { 'application/json': { schema: body } } },
    },
    responses: Object.fromEntries(responses),
  };
}
