import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Client, Connection } from '@temporalio/client';
import { startDevServer } from '../../src/dev';

const DEV = JSON.stringify(join(__dirname, '../../dist/dev'));
const scratch = mkdtempSync(join(tmpdir(), 'loopwright-dev-'));
afterAll(() => rmSync(scratch, { recursive: true }));

async function using<T>(address: string, use: (client: Client) => Promise<T>) {
  const connection = await Connection.connect({ address });
  return use(new Client({ connection })).finally(() => connection.close());
}

test.concurrent('keeps runs, for 30 days and with their search attributes, over a restart', async () => {
  const dbFile = join(scratch, 'new/temporal.db');
  const first = await startDevServer({ dbFile, ui: false });
  await expect(startDevServer({ dbFile })).rejects.toThrow(`The Temporal server at ${first.address} is using`);
  const searchAttributes = { LoopwrightAgent: ['support'], LoopwrightState: ['running'] };
  await using(first.address, (client) =>
    client.workflow.start('any', { workflowId: 'kept', taskQueue: 'none', searchAttributes }),
  ).finally(() => first.stop());

  const second = await startDevServer({ dbFile, tuned: false });
  await using(second.address, async (client) => {
    expect((await client.workflow.getHandle('kept').describe()).searchAttributes).toMatchObject(searchAttributes);
    const { config } = await client.workflowService.describeNamespace({ namespace: 'default' });
    expect(Number(config?.workflowExecutionRetentionTtl?.seconds)).toBe(30 * 86_400);
    expect((await fetch(second.uiUrl!)).status).toBe(200);
  }).finally(() => second.stop('SIGKILL'));
});

test.concurrent('says which port is busy', async () => {
  const port = Number(process.env.TEMPORAL_ADDRESS!.split(':')[1]);
  await expect(startDevServer({ port })).rejects.toThrow(`Port ${port} is in use`);
  await expect(startDevServer({ uiPort: port })).rejects.toThrow(`Port ${port} is in use`);
});

test.concurrent("outlives the terminal's Ctrl-C, but not the process that started it", async () => {
  const script = `
    process.on('SIGINT', () => console.log('draining'));
    require(${DEV}).startDevServer().then((server) => console.log(server.uiUrl));`;
  const owner = spawn(process.execPath, ['-e', script], { detached: true, stdio: ['ignore', 'pipe', 'inherit'] });
  const url = String((await once(owner.stdout, 'data'))[0]).trim();
  const isUp = () => fetch(url, { method: 'HEAD' }).then(Boolean, () => false);
  try {
    process.kill(-owner.pid!, 'SIGINT');
    await once(owner.stdout, 'data');
    await sleep(500);
    expect(await isUp()).toBe(true);
  } finally {
    owner.kill('SIGKILL');
  }
  while (await isUp()) await sleep(50);
});

describe('finding the temporal program', () => {
  function program(path: string, script = '') {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, `#!/bin/sh\nPATH=${process.env.PATH}\n${script}`, { mode: 0o755 });
    return path;
  }

  /** Runs in a process of its own, where the SDK's download is a stand-in that fails. */
  async function find(env: Record<string, string>) {
    const script = `
      const sdk = require.resolve('@temporalio/worker');
      require.cache[sdk] = { loaded: true, exports: { Runtime: { instance() { throw new Error('offline'); } } } };
      require(${DEV} + '/find-temporal').findTemporal().catch((error) => error.message).then(console.log);`;
    return (await promisify(execFile)(process.execPath, ['-e', script], { env })).stdout.trim();
  }

  test.concurrent('tries TEMPORAL_CLI_PATH, then PATH, then the cache', async () => {
    const home = join(scratch, 'order');
    const [chosen, onPath, cached] = ['chosen', 'bin', 'loopwright'].map((name) =>
      program(join(home, name, 'temporal')),
    );
    const env = { XDG_CACHE_HOME: home, PATH: dirname(onPath) };
    expect(await find({ ...env, TEMPORAL_CLI_PATH: chosen })).toBe(chosen);
    expect(await find({ ...env, TEMPORAL_CLI_PATH: home })).toMatch(/TEMPORAL_CLI_PATH is .* not a program/);
    expect(await find(env)).toBe(onPath);
    expect(await find({ ...env, PATH: '' })).toBe(cached);
  });

  test.concurrent('installs from conda-forge, also from two processes at once', async () => {
    const home = join(scratch, 'install');
    const conda = program(join(home, 'bin/conda'), 'mkdir -p $5/bin; echo "$@" > $5/bin/temporal; chmod +x $5/bin/*');
    const env = { XDG_CACHE_HOME: home, PATH: dirname(conda) };
    const installed = join(home, 'loopwright/temporal');
    expect(await Promise.all([find(env), find(env)])).toEqual([installed, installed]);
    expect(readFileSync(installed, 'utf8')).toContain('--override-channels -c conda-forge temporalio-cli');
    expect(readdirSync(dirname(installed))).toEqual(['temporal']);
  });

  test.concurrent('says what it tried and how to get it', async () => {
    expect(await find({ XDG_CACHE_HOME: join(scratch, 'none'), PATH: '' })).toMatch(
      /neither micromamba nor conda.*download: offline.*brew install temporal/,
    );
  });
});
