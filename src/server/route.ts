// How a route is declared: one statement gives its right, its validation and its page in the OpenAPI document.
import { type OpenAPIHono, type RouteConfig, z } from '@hono/zod-openapi';
import type { Context, MiddlewareHandler } from 'hono';
import { oneLine } from '../text';
import type { Right } from './callers';
import { type Guarded, limitBody, needs, requireJson } from './guards';
import { Refusal } from './refusals';
import { problem } from './schemas';

interface Route<Query extends z.ZodRawShape, Body extends z.ZodType> {
  /** Such as `GET /runs/{id}`. */
  at: `${'GET' | 'POST'} /${string}`;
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

export type AddRoute = <Query extends z.ZodRawShape = Record<never, never>, Body extends z.ZodType = z.ZodUndefined>(
  route: Route<Query, Body>,
  handle: (
    c: Context<Guarded>,
    given: { query: z.output<z.ZodObject<Query>>; body: z.output<Body> },
  ) => Response | Promise<Response>,
) => void;

export const flag = z.stringbool().optional().openapi({ type: 'boolean' });
export const whole = (least: number, most: number) => z.coerce.number<string>().int().min(least).max(most);

export const routeAdder =
  (app: OpenAPIHono<Guarded>, entrance: MiddlewareHandler[]): AddRoute =>
  (route, handle) => {
    const { right, body } = route;
    const middleware = [
      ...entrance,
      ...(right === 'any' ? [] : [needs(right)]),
      ...(body ? [requireJson, limitBody()] : []),
    ];
    app.openapi(
      { ...describe(route), middleware },
      (c) => handle(c, { query: c.req.valid('query' as never), body: c.req.valid('json' as never) }) as never,
      (result) => {
        if (result.success) return undefined;
        const faults = result.error.issues
          .slice(0, 5)
          .map(({ path, message }) => [path.join('.'), message].filter(Boolean).join(': '));
        throw new Refusal(
          'invalid_input',
          `The ${result.target === 'json' ? 'body' : result.target} is wrong. ${oneLine(faults.join('; '), 600)}.`,
        );
      },
    );
  };

function describe({
  at,
  name,
  summary,
  right,
  query = {},
  headers,
  body,
  gives,
}: Route<z.ZodRawShape, z.ZodType>): RouteConfig {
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
