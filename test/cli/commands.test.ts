import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '../../src/client';
import { freePort } from '../../src/dev/process';
import { ownNamespace } from '../infra/namespace';
import { afterFile, eventually, pendingOf, scratchFolder } from '../support/harness';
import { AGENTS, expectOnlyText, launch } from './support';

const namespace = ownNamespace();
const cwd = scratchFolder();
const start = (...args: string[]) => launch(args, { cwd, env: { TEMPORAL_NAMESPACE: namespace } });
const cli = (...args: string[]) => start(...args).done;
const json = async (...args: string[]) => JSON.parse((await cli(...args, '--json')).out);
const containing = expect.stringContaining;

let client;
beforeAll(async () => {
  await start('worker', AGENTS).says('The worker is running');
  client = await connect({ namespace });
  afterFile(() => client.close());
});

test.concurrent('run prints the output alone on standard output, with progress and live text beside it', async () => {
  const { code, out, err } = await cli('run', 'support', 'clerk:lookup slowly', '--text');
  expect([code, out.slice(0, 9)]).toEqual([0, 'and so on']);
  expect(err).toMatch(/started +support[^]*\[a1\] a1 lookup .* → found 1[^]*│ and so on[^]* ok +\(4 steps/);
  expectOnlyText(out, err);
});

test.concurrent('run tells incomplete and failed apart by exit code', async () => {
  const incomplete = await cli('run', 'support', 'lookup:1 lookup:2 lookup:3', '--budget', 'steps=2,time=1m');
  expect(incomplete).toMatchObject({ code: 3, out: '', err: containing('Incomplete: budget (steps)') });
  const failed = await cli('run', 'nobody', 'Go', '--json');
  expect([failed.code, failed.err]).toEqual([4, '']);
  expect(JSON.parse(failed.out)).toMatchObject({ status: 'failed', reason: 'unknown_agent', usage: { steps: 0 } });
});

test.concurrent('run reads input as Windows saves it', async () => {
  writeFileSync(join(cwd, 'input.json'), '\ufeff{\r\n  "order": "é42"\r\n}\r\n');
  expect((await cli('run', 'support', '--file', 'input.json')).out).toBe('Heard: {"order":"é42"}\n');
});

test.concurrent('run leaves the run going on Ctrl-C, and cancel ends it', async () => {
  const running = start('run', 'support', 'refund', '--id', 'left');
  await running.says('loopwright approve left r1');
  running.child.kill('SIGINT');
  expect(await running.done).toMatchObject({ code: 130, err: containing('loopwright cancel left') });
  expect((await cli('cancel', 'left')).code).toBe(0);
  const { code, out } = await cli('watch', 'left', '--json');
  expect(code).toBe(5);
  expect(JSON.parse(out.trim().split('\n').at(-1)!)).toMatchObject({ type: 'run_ended', status: 'cancelled' });
});

test.concurrent('a request is found, read, edited and approved, with its escapes shown as text', async () => {
  const waits = await cli('run', 'support', 'refund:escapes refund:2', '--id', 'ticket', '--until-waiting', '--json');
  expect(waits.code).toBe(6);
  expect(JSON.parse(waits.out).pending[0].input.id).toContain('\u001b[2J\u009b');
  await eventually(async () => (await client.pending()).some(({ runId }) => runId === 'ticket'));
  const [pending, shown] = await Promise.all([cli('pending'), cli('show', 'ticket')]);
  expect(pending.out).toMatch(/^RUN +REQUEST[^]*\nticket +r1 +support .* refund/);
  expect(shown.out).toMatch(/Status +waiting[^]*"id": "\\u001b\[2J\\u009b31m\\u202e/);
  expectOnlyText(waits.out, pending.out, shown.out);

  const approved = await cli('approve', 'ticket', 'r1', '--by', 'on-call', '--input', '{"id":"7"}');
  expect(approved).toMatchObject({ code: 0, out: 'Request r1 is approved by on-call.\n' });
  await pendingOf(client.run('ticket'));
  expect(await json('send', 'ticket', 'Be brief', '--by', 'on-call')).toEqual({ applied: true });
  expect(await json('reject', 'ticket', 'r2', '--reason', 'Once is enough', '--by', 'lead')).toMatchObject({
    applied: true,
  });
  expect((await client.run('ticket').result()).effects).toMatchObject([
    { input: { id: '7' }, outcome: 'done', approvedBy: 'on-call' },
    { outcome: 'rejected', rejectedBy: 'lead' },
  ]);
  expect(await cli('approve', 'ticket', 'r2')).toMatchObject({ code: 1, err: containing('already rejected by lead') });
});

test.concurrent('an incomplete run carries on with a resolved write, a message and more budget', async () => {
  const { out } = await cli('run', 'support', 'charge', '--on-incomplete', 'wait', '--budget', 'steps=9', '--detach');
  const run = client.run(out.trim());
  await pendingOf(run);
  const flags = ['--resolve', 'done', '--message', 'It went through', '--budget', 'steps=3', '--by', 'on-call'];
  expect((await cli('approve', run.id, 'r1', ...flags)).code).toBe(0);
  expect(await run.result()).toMatchObject({
    output: containing('It went through'),
    effects: [{ resolvedBy: 'on-call' }],
  });
  expect((await run.status()).limits.steps).toBe(12);
});

test.concurrent('an artifact is printed as text, and a reader may leave early', async () => {
  await (await client.start('support', 'log', { id: 'logged' })).result();
  const whole = await cli('artifact', 'logged', 'a1');
  expect(whole.out).toMatch(/^\\u001b\[2J[^]{360000,}the end\n$/);
  expectOnlyText(whole.out);
  const cut = start('artifact', 'logged', 'a1');
  cut.child.stdout.destroy();
  expect(await cut.done).toMatchObject({ code: 0, err: '' });
});

test.concurrent('list and stats show runs, whatever their ids hold', async () => {
  await (await client.start('clerk', 'lookup', { id: '注文\u001b[2J\nforged' })).result();
  await eventually(async () => (await client.list({ agent: 'clerk', status: 'ok' })).runs.length);
  const [list, stats] = await Promise.all([
    cli('list', '--agent', 'clerk'),
    cli('stats', '--agent', 'clerk', '--since', '1h'),
  ]);
  expect(list.out).toMatch(/^RUN {19}AGENT .*\n注文\\u001b\[2J forged {2}clerk +ok .*\n$/);
  expect(stats.out).toMatch(/^clerk\n +Runs +1: 1 ok\n +Success +100% .* 100% first pass/);
});

test.concurrent('with no server it says how to get one', async () => {
  const address = `127.0.0.1:${await freePort()}`;
  expect(await cli('list', '--address', address)).toMatchObject({ code: 1, err: containing('loopwright dev') });
});

test.concurrent('a missing namespace is named', async () => {
  expect(await cli('list', '--namespace', 'absent')).toMatchObject({
    code: 1,
    err: containing('TEMPORAL_NAMESPACE'),
  });
});

test.concurrent('with no worker it says so, and leaves no run behind', async () => {
  const refused = await cli('run', 'support', 'Go', '--id', 'alone', '--task-queue', 'empty');
  expect(refused).toMatchObject({ code: 1, err: expect.stringMatching(/"empty".*loopwright worker/) });
  await expect(client.run('alone').describe()).rejects.toMatchObject({ code: 'not_found' });
});

test.concurrent.each([
  [['lst'], 'Did you mean list?'],
  [['run', 'support'], 'Give the input once'],
  [['run', 'support', 'Go', '--budget', '12'], 'name=amount'],
  [['approve', 'ticket', 'r1', '--input', '{id: 7}'], 'Give JSON'],
  [['approve', 'ticket', 'r1', '--input', 'null'], 'other than null'],
  [['list', '--address', ''], '--address is empty'],
])('%j is a usage error', async (args, remedy) => {
  expect(await cli(...args)).toMatchObject({ code: 2, out: '', err: containing(remedy) });
});
