// What earlier versions left in Temporal and in the store must still work. See docs/upgrades.md before changing a fixture.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { historyFromJSON } from '@temporalio/common/lib/proto-utils';
import { temporal as proto } from '@temporalio/proto';
import { DefaultLogger, Worker } from '@temporalio/worker';
import { Transcripts } from '../../src/store/transcripts';
import { workflowCode, WORKFLOW_BUNDLE_PATH } from '../../src/bundle';
import { FORMAT, type RunEvent } from '../../src/contract';
import { render } from '../../src/loop/context';
import { loadSettings } from '../../src/settings';
import { getObject } from '../../src/store/objects';
import { call } from '../../src/testing';
import { eventually, startApp, textOf } from '../support/harness';
import { type Fixture, isEncrypted, KEY, readFixtures, savedFormats, storeWith } from './fixtures';
import { agentsFor, carriedScript, KINDS } from './kinds';

const { COMMAND_TYPE_CONTINUE_AS_NEW_WORKFLOW_EXECUTION: CONTINUE_AS_NEW } = proto.api.enums.v1.CommandType;

// Temporal logs the replay that is meant to fail.
jest.spyOn(DefaultLogger.prototype, 'error').mockImplementation();

/** Resolves to the errors, and to the last event that each run gave on the way. */
async function replay(fixtures: Fixture[], overrides = {}) {
  const { dataConverter } = loadSettings({ encryptionKeys: fixtures.some(({ id }) => isEncrypted(id)) ? [KEY] : [] });
  const last = new Map<string, RunEvent>();
  const fn = ({ workflowId }, _, events: RunEvent[]) => events.forEach((event) => last.set(workflowId, event));
  const sinks = { loopwright: { events: { fn, callDuringReplay: true } } };
  const options = { ...workflowCode({}, dataConverter), dataConverter, sinks, ...overrides };
  const executions = fixtures.flatMap((fixture) => fixture.executions);
  const errors: string[] = [];
  for await (const { workflowId, error } of Worker.runReplayHistories(options as any, executions)) {
    if (error) errors.push(`${workflowId}: ${error.name}: ${error.message}`);
  }
  return { errors, last };
}

test('the current format has a fixture for every kind of run', () => {
  expect(
    readFixtures(FORMAT)
      .map(({ id }) => id)
      .sort(),
  ).toEqual(Object.keys(KINDS).sort());
});

test('a workflow that gives other commands fails the replay', async () => {
  const code = readFileSync(WORKFLOW_BUNDLE_PATH, 'utf8').replaceAll(`'agentModel'`, `'askModel'`);
  const { errors } = await replay(readFixtures(FORMAT).slice(0, 1), { workflowBundle: { code } });
  expect(errors).toEqual([expect.stringMatching(/DeterminismViolationError.*askModel/s)]);
});

test('a state of a newer format is left to a newer worker', async () => {
  const fixture = readFixtures(FORMAT).find(({ id }) => id === 'continue-as-new')!;
  const { history } = fixture.executions[1];
  const [payload] = history.events[0].workflowExecutionStartedEventAttributes.input.payloads;
  const request = JSON.parse(Buffer.from(payload.data, 'base64').toString());
  request.carried.format = FORMAT + 1;
  payload.data = Buffer.from(JSON.stringify(request)).toString('base64');

  await using app = await startOn([fixture], carriedScript);
  const id = await resume(app, history);
  await eventually(async () => textOf(await app.history(id)).includes('workflowTaskFailedEventAttributes'));
  expect(await app.client.run(id).describe()).toMatchObject({ status: 'running' });
  await app.client.temporal.workflow.getHandle(id).terminate();
});

describe.each(savedFormats())('format %i', (format) => {
  const fixtures = readFixtures(format);

  test.concurrent.each([false, true])(
    'every history replays, to the same ending and usage (encrypted: %s)',
    async (encrypted) => {
      const chosen = fixtures.filter(({ id }) => isEncrypted(id) === encrypted);
      const { errors, last } = await replay(chosen);
      expect(errors).toEqual([]);
      for (const { id, result } of chosen.filter((fixture) => fixture.result)) {
        expect({ id, ...last.get(id) }).toMatchObject({
          id,
          type: 'run_ended',
          status: result!.status,
          usage: result!.usage,
        });
      }
    },
  );

  test.each(fixtures)('$id: every transcript opens, and every result is whole', async (fixture) => {
    const store = loadSettings({ store: await storeWith([fixture]), encryptionKeys: [KEY] }).openStore();
    const wholes: unknown[] = [];
    for (const ref of Object.keys(fixture.objects)) {
      if (ref.includes('/r')) wholes.push(...Object.values(await getObject<object>(store, '', ref)));
      if (!/\/[os]/.test(ref)) continue;
      const transcripts = new Transcripts(store);
      const transcript = await transcripts.load('', ref);
      expect(transcript.opening.instructions).toBe('Handle the order.');
      expect(render(transcript.context)[0]).toEqual({
        role: 'user',
        text: expect.stringMatching(/Handle the order| it/),
      });
      for (let number = 1; number <= transcript.lastCall; number++) {
        const artifact = await transcripts.artifact(transcript, `a${number}`);
        expect(artifact).toEqual(expect.any(String));
        wholes.push(artifact);
      }
    }
    // The last results of a run that did not answer are in its history alone.
    const stored = fixture.result?.status === 'ok' ? fixture.outputs : [];
    for (const output of stored) expect(wholes).toContainEqual(expect.stringContaining(output));
  });

  // This one mostly waits, since Temporal lets a run continue as new only once a second.
  test.concurrent(
    'every state that was carried to a new execution goes on to the same writes, with the same keys',
    async () => {
      const carried = fixtures.filter(({ id }) => KINDS[id].script === carriedScript);
      await using app = await startOn(carried, carriedScript);
      const resumed = carried.flatMap(({ id, executions, result }) =>
        executions.slice(isEncrypted(id) ? -2 : 1).map(async ({ history }) => {
          const run = app.client.run(await resume(app, history));
          const stopped = await run.result({ untilWaiting: true });
          if (stopped.status === 'waiting') await run.approve(stopped.pending[0].requestId, { by: 'on-call' });
          const effects = result!.effects.map(({ decidedAt: _at, ...effect }) => effect);
          expect(await run.result()).toMatchObject({ status: 'ok', effects, usage: { steps: result!.usage.steps } });
        }),
      );
      expect((await Promise.all(resumed)).length).toBeGreaterThan(6);
    },
  );

  test.concurrent('a follow-up of any ended run sees its transcript, and makes none of its writes again', async () => {
    const ended = fixtures.filter(({ handover }) => handover);
    function script({ messages }) {
      const { result } = ended.find(({ id }) => messages.at(-1).text === `Again, ${id}.`) ?? {};
      const writes = result?.effects.filter(({ outcome }) => outcome === 'done') ?? [];
      return writes.length > 0 ? writes.map(({ tool, input }) => call(tool, input as object)) : 'Done.';
    }
    await using app = await startOn(ended, script);
    const followUps = ended.map(async ({ id }) => {
      const result: any = await (await app.start(`Again, ${id}.`, { after: id })).result();
      expect([id, result.reason]).toEqual([id, id === 'unknown-write' ? 'effect_unknown' : undefined]);
      expect(result.usage.toolCalls).toBe(0);
      const asked = app.server.requests.find(({ messages }) => messages.at(-1)?.text === `Again, ${id}.`);
      expect(JSON.stringify(asked?.messages)).toContain(`Handle the order for ${id}.`);
    });
    await Promise.all(followUps);
  });
});

/** Today's worker on the saved store. The saved runs are not on this server, so their saved handovers answer for them. */
async function startOn(fixtures: Fixture[], script) {
  function execute(input, next) {
    const earlier = fixtures.find(({ id }) => id === input.args[0].after);
    return earlier ? Promise.resolve({ kind: 'recalled', handover: earlier.handover }) : next(input);
  }
  const names = ['plain', ...fixtures.map(({ id }) => id)];
  return startApp({
    script,
    agents: (model) => Object.assign({}, ...names.map((name) => agentsFor(name, { script, ends: 'ok' }, model))),
    store: await storeWith(fixtures),
    encryptionKeys: [KEY],
    temporal: { interceptors: { activity: [() => ({ inbound: { execute } })] } },
  });
}

/** Acts as the earlier version's worker: takes a workflow task, and continues as new with the saved input. */
async function resume({ client: { temporal }, settings }, history): Promise<string> {
  const { input, memo, workflowType } = historyFromJSON(history).events![0].workflowExecutionStartedEventAttributes!;
  const [workflowId, { namespace }] = [randomUUID(), temporal.options];
  await temporal.workflow.start(workflowType!.name, { workflowId, taskQueue: workflowId });
  const { taskToken } = await temporal.withDeadline(Date.now() + 30_000, () =>
    temporal.workflowService.pollWorkflowTaskQueue({ namespace, taskQueue: { name: workflowId } }),
  );
  const attributes = { input, memo, workflowType, taskQueue: { name: settings.taskQueue } };
  const command = { commandType: CONTINUE_AS_NEW, continueAsNewWorkflowExecutionCommandAttributes: attributes };
  await temporal.workflowService.respondWorkflowTaskCompleted({ namespace, taskToken, commands: [command] });
  return workflowId;
}
