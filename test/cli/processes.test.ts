import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { connect } from '../../src/client';
import { freePort } from '../../src/dev/process';
import { afterFile, eventually, pendingOf, scratchFolder } from '../support/harness';
import { AGENTS, launch, ROOT } from './support';

const node = async (code: string, ...args: string[]) =>
  (await promisify(execFile)(process.execPath, ['-e', code, ...args], { cwd: ROOT })).stdout;

async function workerInAWrite() {
  const [cwd, taskQueue] = [scratchFolder(), randomUUID()];
  const worker = launch(['worker', AGENTS, '--task-queue', taskQueue], { cwd });
  await worker.says('The worker is running');
  const client = await connect({ taskQueue });
  afterFile(() => client.close());
  const run = await client.start('support', 'ship:parcel');
  await eventually(() => existsSync(join(cwd, 'parcel.began')));
  return { ...worker, cwd, history: () => client.temporal.workflow.getHandle(run.id).fetchHistory() };
}

test.concurrent('worker finishes a write before it stops, even when npm repeats the signal', async () => {
  const { child, cwd, says, done, history } = await workerInAWrite();
  child.kill('SIGINT');
  child.kill('SIGTERM');
  await says('Stopping');
  await sleep(300);
  expect(child.exitCode).toBeNull();
  writeFileSync(join(cwd, 'parcel.go'), '');
  const { code, out, err } = await done;
  expect(code).toBe(0);
  expect((await history()).events!.filter((event) => event.activityTaskCompletedEventAttributes)).toHaveLength(2);
  expect(
    out
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).msg),
  ).toContain('model_replied');
  expect(err.trim().split('\n')).toHaveLength(2);
});

test.concurrent('worker stops at once on a second signal', async () => {
  const { child, says, done } = await workerInAWrite();
  child.kill('SIGTERM');
  await says('Stopping');
  await sleep(600);
  child.kill('SIGTERM');
  expect((await done).code).toBe(130);
});

test.concurrent('dev serves its UI, shows events as lines, and keeps a waiting run over a restart', async () => {
  const cwd = scratchFolder();
  async function dev() {
    const [port, uiPort] = [await freePort(), await freePort()];
    const args = ['dev', AGENTS, '--port', `${port}`, '--ui-port', `${uiPort}`];
    // Settings for another server must not get in the way.
    const started = launch(args, { cwd, env: { TEMPORAL_API_KEY: 'for-another', TEMPORAL_NAMESPACE: 'another' } });
    await started.says('Ctrl-C stops it');
    const client = await connect({ address: `127.0.0.1:${port}` });
    const stop = async () => (await client.close(), started.child.kill('SIGINT'), started.done);
    return { ...started, args, client, port, uiPort, stop };
  }
  const first = await dev();
  expect(first.said.err).toContain(`http://127.0.0.1:${first.uiPort}`);
  expect((await fetch(`http://127.0.0.1:${first.uiPort}`)).status).toBe(200);
  await pendingOf(await first.client.start('support', 'refund', { id: 'kept' }));
  await first.says(`loopwright approve kept r1 --address 127.0.0.1:${first.port}`);
  expect(await launch(first.args, { cwd }).done).toMatchObject({
    code: 1,
    err: expect.stringContaining('already runs'),
  });
  expect((await first.stop()).code).toBe(0);
  expect(await freePort(first.port)).toBe(first.port);

  const second = await dev();
  await pendingOf(second.client.run('kept'));
  await second.client.run('kept').approve('r1', { by: 'on-call' });
  expect(await second.client.run('kept').result()).toMatchObject({ status: 'ok' });
  expect((await second.stop()).out).toMatch(/approved +\[kept\] r1 by on-call/);
});

test.concurrent('an agents file loads as people write and save it, or says what is wrong', async () => {
  const project = scratchFolder();
  mkdirSync(join(project, 'node_modules'));
  symlinkSync(ROOT, join(project, 'node_modules/loopwright'));
  const agents = `{ one: defineAgent({ model: openaiModel('gpt-5-mini'), instructions: 'Help.' }) }`;
  const asModule = `import { defineAgent, openaiModel } from 'loopwright';\nexport const agents = ${agents};\n`;
  const asScript = `const { defineAgent, openaiModel } = require('loopwright');\nmodule.exports = { agents: ${agents} };\n`;
  const files = {
    'windows.ts': [`\ufeff${asModule}enum Kind { A }\n`.replaceAll('\n', '\r\n'), /^one$/],
    'module.mjs': [`\ufeff${asModule}await null;`, /^one$/],
    'module.js': [asModule, /^one$/],
    'script.cjs': [`\ufeff${asScript}`, /^one$/],
    'script.js': [asScript, /^one$/],
    'split.mts': [`export { agents } from './windows.js';`, /^one$/],
    'empty.ts': ['', /does not export agents/],
    'syntax.ts': ['\nexport const agents = {;', /cannot be loaded[^]*syntax\.ts:2/],
    'throws.ts': [`\n\nthrow new Error('No key');`, /No key[^]*throws\.ts:3/],
    'needs.ts': [`import 'absent-package/part';`, /npm install absent-package$/],
    node_modules: [undefined, /There is no file/],
  } as const;
  for (const [name, [text]] of Object.entries(files)) if (text !== undefined) writeFileSync(join(project, name), text);
  const load = `(async () => {
    for (const file of process.argv.slice(1)) console.log(JSON.stringify(await require('./dist/cli/agents-file')
      .loadAgents(file).then((agents) => Object.keys(agents).join(), (error) => error.message)));
  })()`;
  const said = await node(load, ...Object.keys(files).map((name) => join(project, name)));
  expect(
    said
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toEqual(Object.values(files).map(([, expected]) => expect.stringMatching(expected)));
});

test.concurrent('help loads nothing heavy, and the client loads no worker, model or store driver', async () => {
  const loaded = `process.on('exit', () => console.log(Object.keys(require.cache).join('\\n')));`;
  const help = await node(`${loaded} process.argv.push('--version'); require('./dist/cli/main')`);
  expect(help).toMatch(/^\d+\.\d+\.\d+\n[^]*commander/);
  expect(help).not.toMatch(/node_modules\/(@temporalio|zod|openai|jiti|pino|hono)/);
  const client = await node(`${loaded} require('loopwright/client')`);
  expect(client).toContain('client/events.js');
  expect(client).not.toMatch(
    /@temporalio\/worker|\/(zod|openai|pg)\/|dist\/(activities|agents|models|store\/(open|folder))/,
  );
});
