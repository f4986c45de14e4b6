import { execFile, execFileSync } from 'node:child_process';
import { promisify } from 'node:util';
import { connect } from '../../src/client';
import { call } from '../../src/testing';
import { eventually, pendingOf, startApp } from '../support/harness';
import { agentWith, read, write } from '../support/tools';

/** Runs a command line as a person would type it. */
async function shell(command: string) {
  const { stdout } = await promisify(execFile)(
    'bash',
    ['-c', `temporal() { "$TEMPORAL_CLI_PATH" "$@"; }; ${command}`],
    { env: process.env },
  );
  return stdout;
}
const json = async (command: string) => JSON.parse(await shell(`${command} --output json`));

test.concurrent(
  'the temporal CLI alone starts, inspects and approves a run, by the command in its details',
  async () => {
    const refund = write(undefined, { needsApproval: true });
    await using app = await startApp({
      script: [call('refund', { note: '`[a](http://example.com)` <b>' }), 'Done.'],
      agents: agentWith({ refund }),
    });
    const { taskQueue } = app.settings;
    const id = `it's $(odd)  ${taskQueue}`;
    const workflow = `--workflow-id "it's \\$(odd)  ${taskQueue}"`;
    await shell(
      `temporal workflow start --type agentRun --task-queue ${taskQueue} ${workflow} --input '{"agent":"agent","input":"Refund it","budget":{"tokens":"unlimited"}}'`,
    );
    await pendingOf(app.client.run(id));

    const [status] = (await json(`temporal workflow query ${workflow} --name status`)).queryResult;
    expect(status).toMatchObject({
      state: 'waiting',
      usage: { steps: 1 },
      pending: [{ requestId: 'r1', kind: 'tool', tool: 'refund' }],
    });
    const { currentDetails } = await app.client.temporal.workflow
      .getHandle(id)
      .query<any>('__temporal_workflow_metadata');
    expect(currentDetails).toContain('steps 1 of 25');
    expect(currentDetails).toContain('`refund {"note":"\'[a](http://example.com)\' <b>"}`');
    await shell(currentDetails.match(/^ {4}temporal[^]*?'$/m)[0]);

    expect((await json(`temporal workflow result ${workflow}`)).result).toMatchObject({
      status: 'ok',
      format: 1,
      effects: [{ approvedBy: 'your-name' }],
    });
    await expect(app.start('Refund it', { id, budget: { tokens: Infinity } })).resolves.toMatchObject({ id });
    await expect(app.start('Something else', { id })).rejects.toMatchObject({ code: 'id_in_use' });
  },
);

test.concurrent('whatever a run is started with, it returns a result', async () => {
  await using app = await startApp({ agents: agentWith({}) });
  const { taskQueue } = app.settings;
  const requests: [unknown[], string, RegExp][] = [
    [[], 'invalid_input', /one JSON object/],
    [['hello'], 'invalid_input', /one JSON object/],
    [[{ agent: 'agent' }], 'invalid_input', /input is required/],
    [[{ agent: 'agent', input: 'Go', budget: { steps: -1 } }], 'invalid_input', /budget.steps/],
    [[{ agent: 'agent', input: 'Go', carried: {} }], 'invalid_input', /"carried" is not a field/],
    [[{ agent: 'agent', input: 'Go', after: 'nothing' }], 'invalid_input', /"nothing" does not exist/],
    [[{ agent: 'constructor', input: 'Go' }], 'unknown_agent', /It has agent/],
  ];
  const results = requests.map(([args], index) =>
    app.client.temporal.workflow.execute('agentRun', { taskQueue, workflowId: taskQueue + index, args }),
  );
  expect(await Promise.all(results)).toMatchObject(
    requests.map(([, reason, message]) => ({ status: 'failed', reason, message: expect.stringMatching(message) })),
  );
});

test.concurrent(
  'history tells the story: a summary on the run and on each activity, with a read as one event',
  async () => {
    await using app = await startApp({
      script: [call('get', { id: 7 }), call('pay', { cents: 5 }), 'Done.'],
      agents: agentWith({ get: read(), pay: write() }),
    });
    const run = await app.start('Pay for 7');
    await run.result();
    const told = (await app.history(run.id)).events!.filter((event) => event.userMetadata?.summary);
    expect(told.map((event) => JSON.parse(Buffer.from(event.userMetadata!.summary!.data!).toString()))).toEqual([
      'Agent: `agent · Pay for 7`',
      'Step 1: model',
      'Step 1: `get {"id":7}`',
      'Step 2: `model, after get`',
      'Step 2: `pay {"cents":5}`',
      'Step 3: model',
    ]);
    expect(told.filter((event) => event.markerRecordedEventAttributes)).toEqual([told[2]]);
  },
);

test.concurrent('a read that overruns as a local activity is issued again, and stays regular', async () => {
  const slow = read(() => eventually(() => slow.runs.length > 1));
  await using app = await startApp({
    script: [call('slow', { n: 1 }), call('slow', { n: 2 }), 'Done.'],
    agents: agentWith({ slow }),
  });
  const run = await app.start();
  expect(await run.result()).toMatchObject({ status: 'ok', usage: { retries: 0, toolCalls: 2 } });
  expect((await app.history(run.id)).events!.filter((event) => event.markerRecordedEventAttributes)).toHaveLength(1);
  expect(slow.runs[0][1].signal.aborted).toBe(true);
});

test('the client names what is wrong, before anything is started', async () => {
  const client = await connect();
  await expect(client.start('agent', 'Go', { budget: { steps: 0 } })).rejects.toThrow(/not started: budget.steps/);
  await expect(client.start('agent', 'Go', { timeout: 5 } as any)).rejects.toThrow(/no option "timeout"/);
  await expect(client.run('no-such-run').status()).rejects.toMatchObject({ code: 'not_found' });
  await expect(client.run('no-such-run').approve('r1', { by: 'on-call' })).rejects.toMatchObject({ code: 'not_found' });
  await client.close();
});

test('a decision for a workflow that is not an agent run never reaches it', async () => {
  const client = await connect();
  const other = await client.temporal.workflow.start('invoice', {
    taskQueue: 'nobody',
    workflowId: `invoice-${Date.now()}`,
  });
  await expect(client.run(other.workflowId).send('Hello')).rejects.toMatchObject({ code: 'not_found' });
  await expect(client.run(other.workflowId).approve('r1', { by: 'on-call' })).rejects.toMatchObject({
    code: 'not_found',
  });
  await other.terminate();
  await client.close();
});

test('the client loads no worker, model or schema code', () => {
  const loaded = execFileSync(
    process.execPath,
    ['-p', "require('loopwright/client'), Object.keys(require.cache).join('\\n')"],
    { encoding: 'utf8' },
  );
  expect(loaded).toContain('@temporalio/client');
  expect(loaded).not.toMatch(
    /node_modules.(@temporalio.(worker|core-bridge|activity|workflow)|openai|zod|pg)\b|dist.(activities|models)/,
  );
});
