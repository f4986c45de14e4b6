// Looking at runs. These reuse the runs that the waiting, very-long and endless workloads left, or else make them.
import { ok, strictEqual } from 'node:assert';
import { randomUUID } from 'node:crypto';
import { connect, type EventOptions, type LoopwrightClient, type RunList, type RunStatus } from 'loopwright/client';
import { serve } from 'loopwright/server';
import { environmentOf, type Lab } from '../lab';
import { runOf } from '../workloads/very-long';
import { park } from '../workloads/waiting';
import { CLI, runNode } from './starting';
import { type Surface, timed } from './surface';

const RUNS = [1000, 2] satisfies Surface['small'];
export const STEPS = [1000, 10] satisfies Surface['small'];
/** The events that the console shows at first. */
const LATEST = 200;

/** The ways to reach the runs, and the id of one. */
export async function reach(kind: number | 'waiting', lab: Lab) {
  if (!lab.leftovers.has(kind)) {
    const player = await lab.enter('loopwright');
    await (kind === 'waiting' ? park(lab.size(...RUNS) * 10, player, lab) : runOf(kind, player, lab));
    await lab.dismiss();
  }
  const { settings, job: id } = lab.leftovers.get(kind)!;
  const { address, taskQueue } = settings;
  const client = await connect({ client: (await lab.server()).client, address, taskQueue, encryptionKeys: [] });
  const cli = (...args: string[]) => runNode([CLI, ...args], { cwd: settings.folder, env: environmentOf(settings) });
  const token = randomUUID();
  const server = await serve({ client, port: 0, tokens: [{ name: 'on-call', rights: ['read'], token }] });
  lab.defer(() => server.close());
  const http = async (path: string) => {
    const response = await fetch(`${server.url}/api${path}`, { headers: { authorization: `Bearer ${token}` } });
    strictEqual(response.status, 200);
    return response.text();
  };
  return { settings, id, client, cli, http, url: server.url, token };
}

type Look = (ways: Awaited<ReturnType<typeof reach>>, size: number) => Promise<void>;

/** Times a look at many runs, with no worker up. */
const ofRuns = (label: string, look: Look): Surface => ({
  label,
  small: RUNS,
  async prepare(size, lab) {
    const ways = await reach('waiting', lab);
    return () => timed(() => look(ways, size));
  },
});

/** Times a look at one ended run, through a new worker that has to replay it. */
const ofRun = (label: string, look: Look): Surface => ({
  label,
  small: STEPS,
  async prepare(size, lab) {
    const ways = await reach(size, lab);
    return async () => {
      await lab.enter('loopwright', ways.settings);
      return timed(() => look(ways, size)).finally(() => lab.dismiss());
    };
  },
});

async function eventTypes(client: LoopwrightClient, id: string, options: EventOptions): Promise<string[]> {
  const types = [];
  for await (const { type } of client.run(id).events(options)) types.push(type);
  return types;
}

const requireWhole = (status: RunStatus & { partial?: true }, steps: number) =>
  ok(!status.partial && status.usage.toolCalls === steps, 'The status is not that of the whole run');

export const list = ofRuns('Listing, runs', async ({ client }, limit) => {
  strictEqual((await client.list({ limit })).runs.length, limit);
});

export const cliList = ofRuns('`loopwright list`, runs', async ({ cli }, limit) => {
  const lines = (await cli('list', '--limit', String(limit))).split('\n');
  strictEqual(lines.filter((line) => line.includes('job-')).length, limit);
});

export const httpList = ofRuns('Listing over HTTP, runs', async ({ http }, count) => {
  let page: RunList | undefined;
  for (let seen = 0; seen < count; seen += page.runs.length) {
    ok(!page || page.cursor, 'The list ended early');
    const query = new URLSearchParams({ limit: String(Math.min(count, 1000)), ...(page && { cursor: page.cursor! }) });
    page = JSON.parse(await http(`/runs?${query}`)) as RunList;
  }
});

export const open = ofRun('Opening a run (status and latest events), steps', async ({ client, id }, steps) => {
  const [status, types] = await Promise.all([client.run(id).status(), eventTypes(client, id, { last: LATEST })]);
  requireWhole(status, steps);
  strictEqual(types.at(-1), 'run_ended');
});

export const cliShow = ofRun('`loopwright show`, steps', async ({ cli, id }, steps) => {
  requireWhole(JSON.parse(await cli('show', id, '--json')), steps);
});

export const httpOpen = ofRun('Opening a run over HTTP, steps', async ({ http, id }, steps) => {
  const [status, stream] = await Promise.all([http(`/runs/${id}`), http(`/runs/${id}/events?last=${LATEST}`)]);
  requireWhole(JSON.parse(status), steps);
  ok(stream.includes('run_ended'), 'The events stop short of the end');
});

export const events: Surface = {
  ...ofRun('All of `events()`, steps', async ({ client, id }, steps) => {
    strictEqual((await eventTypes(client, id, {})).filter((type) => type === 'tool_ended').length, steps);
  }),
  rounds: 1,
};
