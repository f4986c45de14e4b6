// Runs, with one thing about them made larger.
import { deepStrictEqual } from 'node:assert';
import { randomBytes } from 'node:crypto';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { WORKFLOW_BUNDLE_PATH } from 'loopwright/worker';
import { startPostgres } from '../../test/support/postgres';
import { historyOf } from '../history';
import type { Entrance, Lab } from '../lab';
import { effectsFor } from '../player';
import { type Shape, SHORT } from '../stage/job';
import { type Surface, timed } from './surface';

async function runsOf(shape: Shape, lab: Lab, entrance?: Entrance) {
  const player = await lab.enter('loopwright', entrance);
  await player.run(SHORT, lab.size(3, 1), 3);
  return async () => (await player.run(shape)).ms;
}

const reads = (count: number): Shape => ({ reads: count, resultBytes: 5000 });

export const folderStore: Surface = {
  label: 'A run on the folder store, steps',
  small: [10, 1],
  prepare: (size, lab) => runsOf(reads(size), lab),
};

export const postgresStore: Surface = {
  label: 'A run on the PostgreSQL store, steps',
  small: [10, 1],
  async prepare(size, lab) {
    const postgres = await startPostgres();
    lab.defer(() => postgres.dispose());
    return runsOf(reads(size), lab, { env: { LOOPWRIGHT_STORE: postgres.url } });
  },
};

export const encryption: Surface = {
  label: 'An encrypted run on the folder store, steps',
  small: [10, 1],
  prepare: (size, lab) =>
    runsOf(reads(size), lab, { env: { LOOPWRIGHT_ENCRYPTION_KEYS: randomBytes(32).toString('base64') } }),
};

export const manyTools: Surface = {
  label: 'A short run, tools',
  small: [20, 4],
  prepare: (size, lab) => runsOf(SHORT, lab, { spareTools: size - 3 }),
};

export const largeResult: Surface = {
  label: 'A run with one large result, MB',
  small: [3, 0.05],
  prepare: (size, lab) => runsOf({ reads: 1, resultBytes: size * 1e6 }, lab),
};

export const subAgents: Surface = {
  label: 'A run that calls sub-agents in one reply, sub-agents',
  small: [5, 1],
  async prepare(size, lab) {
    const player = await lab.enter('loopwright', { agent: 'lead' });
    const round = async (count: number) => {
      const delegates = await player.script(reads(1), count);
      const { ms } = await player.run({ ...reads(0), delegates });
      deepStrictEqual(
        await player.process.call('effects', delegates),
        delegates.map(() => effectsFor(reads(1))),
      );
      return ms;
    };
    await round(1);
    return () => round(size);
  },
};

let runtime: Runtime | undefined;

export const replay: Surface = {
  label: 'Replaying a history, steps',
  small: [20, 1],
  async prepare(size, lab) {
    const { jobs } = await (await lab.enter('loopwright')).run(reads(size));
    const { executions } = await historyOf((await lab.server()).client, jobs[0]!);
    const histories = executions.map((history) => ({ history, workflowId: jobs[0]! }));
    runtime ??= Runtime.install({ logger: new DefaultLogger('WARN'), shutdownSignals: [] });
    return async () => {
      // The first replay is not timed: it waits for the replay worker to start.
      const sinks = { loopwright: { events: { fn() {} } } };
      const options = { workflowBundle: { codePath: WORKFLOW_BUNDLE_PATH }, sinks };
      const results = Worker.runReplayHistories(options, [histories[0]!, ...histories]);
      await results.next();
      const ms = await timed(async () => {
        for (const _ of histories) deepStrictEqual((await results.next()).value.error, undefined);
      });
      await results.next();
      return ms;
    };
  },
};
