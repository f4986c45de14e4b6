// The routes that show runs.
import { z } from '@hono/zod-openapi';
import { isGrpcDeadlineError } from '@temporalio/client';
import type { LoopwrightClient, RunHandle } from '../client';
import type { Logger } from '../log';
import { eventStream } from './event-stream';
import { type AddRoute, flag, whole } from './route';
import * as schemas from './schemas';

const text = z.string().optional();
const children = flag.describe("Also sub-agents' runs.");

export function addLists(add: AddRoute, client: LoopwrightClient): void {
  add(
    {
      at: 'GET /runs',
      name: 'list',
      summary: 'List runs: open ones, then the latest to end',
      right: 'read',
      query: {
        agent: text,
        status: schemas.listedStatus.optional(),
        limit: whole(1, 1000).optional(),
        cursor: text,
        children,
      },
      gives: { 200: ['A page. While it has a cursor, there may be more.', schemas.runList] },
    },
    async (c, { query }) => c.json(await client.list(query)),
  );
  add(
    {
      at: 'GET /stats',
      name: 'stats',
      summary: 'Figures for each agent',
      right: 'read',
      query: { since: text.describe('A duration such as 24h, or a date.'), agent: text, children },
      gives: { 200: ['The figures.', z.object({ agents: z.array(schemas.agentStats) })] },
    },
    async (c, { query }) => c.json({ agents: await client.stats(query) }),
  );
  add(
    {
      at: 'GET /pending',
      name: 'pending',
      summary: 'What waits for a person, oldest first',
      right: 'read',
      query: { limit: whole(1, 10_000).default(500) },
      gives: { 200: ["Large arguments are left out; the run's status has them.", schemas.inbox] },
    },
    async (c, { query }) => {
      const requests = await client.pending();
      return c.json({ total: requests.length, requests: requests.slice(0, query.limit) });
    },
  );
}

export function addStanding(add: AddRoute, client: LoopwrightClient): void {
  add(
    {
      at: 'GET /runs/{id}',
      name: 'status',
      summary: 'How a run stands',
      right: 'read',
      gives: { 200: ['Its status.', schemas.status] },
    },
    async (c, { run }) => c.json(await run.status()),
  );
  add(
    {
      at: 'GET /runs/{id}/result',
      name: 'result',
      summary: 'Wait for a run to end, or to need a person',
      right: 'read',
      query: { wait: whole(0, 60).default(25).describe('The longest wait, in seconds.') },
      gives: { 200: ['It has ended.', schemas.result], 202: ['It is running, or waits for a person.', schemas.status] },
    },
    async (c, { run, query }) => {
      const waited = query.wait > 0 && (await resultBy(Date.now() + query.wait * 1000, run, client));
      if (waited) return waited.status === 'waiting' ? c.json({ ...waited, status: undefined }, 202) : c.json(waited);
      const status = await run.status();
      return status.state === 'ended' ? c.json(await run.result()) : c.json(status, 202);
    },
  );
}

const resultBy = (deadline: number, run: RunHandle, { temporal }: LoopwrightClient) =>
  temporal
    .withDeadline(deadline, () => run.result({ untilWaiting: true }))
    .catch((error: Error) => {
      if (Date.now() < deadline && !isGrpcDeadlineError(error)) throw error;
    });

const ARTIFACT_PAGE = 50_000;

export function addDetail(add: AddRoute, log: Logger): void {
  add(
    {
      at: 'GET /runs/{id}/events',
      name: 'events',
      summary: 'The events of a run and its sub-agents, as server-sent events',
      right: 'read',
      headers: { 'last-event-id': text.describe('Goes on after this event. It wins over the query.') },
      query: {
        cursor: text.describe('Goes on after this event.'),
        last: whole(0, 10_000).optional().describe('Begins with the latest so many events.'),
        before: text.describe('Gives only the last events before this one (default 200).'),
        follow: flag.describe('Waits for new events until the run ends. Default: true.'),
        text: flag.describe("Adds the model's text as it is written."),
      },
      gives: {
        200: ['One JSON event a message, then a message named end.', z.string(), 'text/event-stream'],
        204: ['There are no more events.'],
      },
    },
    (c, { run, query }) => {
      const cursor = c.req.header('last-event-id') || query.cursor;
      return eventStream(c, run, { ...query, cursor, last: query.last ?? (query.before ? 200 : undefined) }, log);
    },
  );
  add(
    {
      at: 'GET /runs/{id}/artifacts/{artifact}',
      name: 'artifact',
      summary: "A page of a tool call's whole result, or a search in it",
      right: 'read',
      query: { offset: whole(0, 2 ** 31).optional(), limit: whole(1, 1_000_000).default(ARTIFACT_PAGE), search: text },
      gives: { 200: ['The page.', schemas.artifact] },
    },
    async (c, { run, query }) => c.json(await run.artifact(c.req.param('artifact') ?? '', query)),
  );
}
