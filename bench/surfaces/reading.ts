// Looking at runs. These reuse the runs that the waiting, very-long and endless workloads left, or else make them.
import { ok, strictEqual } from 'node:assert';
import { connect, type EventOptions, type LoopwrightClient } from 'loopwright/client';
import type { Lab, Leftover } from '../lab';
import { runOf } from '../workloads/very-long';
import { park } from '../workloads/waiting';
import { type Surface, timed } from './surface';

const RUNS: Surface['small'] = [1000, 2];
const STEPS: Surface['small'] = [1000, 10];
const PAGE = 20;

async function leftover(kind: number | 'waiting', lab: Lab): Promise<Leftover & { client: LoopwrightClient }> {
  if (!lab.leftovers.has(kind)) {
    const player = await lab.enter('loopwright');
    await (kind === 'waiting' ? park(lab.size(...RUNS!) * 10, player, lab) : runOf(kind, player, lab));
    await lab.dismiss();
  }
  const { settings, job } = lab.leftovers.get(kind)!;
  const { address, taskQueue } = settings;
  const client = await connect({ client: (await lab.server()).client, address, taskQueue, encryptionKeys: [] });
  return { settings, job, client };
}

/** Times a look at many runs, with no worker up. */
const ofRuns = (label: string, look: (client: LoopwrightClient, runs: number) => Promise<void>): Surface => ({
  label,
  small: RUNS,
  async prepare(size, lab) {
    const { client } = await leftover('waiting', lab);
    return () => timed(() => look(client, size));
  },
});

/** Times a look at one ended run, through a new worker that has to replay it. */
const ofRun = (
  label: string,
  look: (client: LoopwrightClient, id: string, steps: number) => Promise<void>,
): Surface => ({
  label,
  small: STEPS,
  async prepare(size, lab) {
    const { client, job, settings } = await leftover(size, lab);
    return async () => {
      await lab.enter('loopwright', settings);
      return timed(() => look(client, job, size)).finally(() => lab.dismiss());
    };
  },
});

async function eventTypes(client: LoopwrightClient, id: string, options: EventOptions): Promise<string[]> {
  const types = [];
  for await (const { type } of client.run(id).events(options)) types.push(type);
  return types;
}

export const list = ofRuns('Listing, runs', async (client, limit) => {
  strictEqual((await client.list({ limit })).runs.length, limit);
});

export const open = ofRun('Opening a run (status and latest events), steps', async (client, id, steps) => {
  const [status, types] = await Promise.all([client.run(id).status(), eventTypes(client, id, { last: PAGE })]);
  ok(!status.partial && status.usage.toolCalls === steps, 'The status is not the whole run’s');
  strictEqual(types.length, PAGE);
});

export const events = ofRun('All of `events()`, steps', async (client, id, steps) => {
  strictEqual((await eventTypes(client, id, {})).filter((type) => type === 'tool_ended').length, steps);
});
