// Follows the Dockerfile in scratch folders, then runs the result as compose would, against real servers on loopback.
import assert from 'node:assert/strict';
import { execFile, execSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, mkdtempSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, delimiter, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { createJiti } from 'jiti';
import pg from 'pg';
import { connect } from '../dist/client.js';
import { findTemporal, startDevServer } from '../dist/dev/index.js';
import { freePort } from '../dist/dev/process.js';
import { startModelServer } from '../dist/testing/index.js';

const HEALTH_PORT = '8081';
const NAMESPACE = 'rehearsal';
const run = promisify(execFile);
const jiti = createJiti(import.meta.url);

export async function rehearse(services) {
  const undo = [];
  const later = (step) => undo.unshift(step);
  try {
    const scratch = mkdtempSync(join(tmpdir(), 'loopwright-image-'));
    later(() => rmSync(scratch, { recursive: true, force: true }));
    const image = build(scratch);
    const { REFUND, REFUNDED, refundCalls } = await jiti.import('../examples/bookstore/script.ts');
    const model = await startModelServer([...refundCalls, REFUNDED]);
    later(() => model.close());
    const env = {
      ...image.env,
      ...(await startServers(services, later)),
      OPENAI_BASE_URL: model.url,
      LOOPWRIGHT_ENCRYPTION_KEYS: randomBytes(32).toString('base64'),
    };
    const workers = [];
    while (workers.length < services.worker.deploy.replicas) {
      workers.push(await startWorker(image, services.worker, env, later));
    }

    const client = await connect({
      address: env.TEMPORAL_ADDRESS,
      namespace: NAMESPACE,
      encryptionKeys: env.LOOPWRIGHT_ENCRYPTION_KEYS,
    });
    later(() => client.close());
    const refund = await client.start('bookstore', REFUND);
    const { pending } = await refund.result({ untilWaiting: true });
    await workers[0].stop();
    await refund.approve(pending[0].requestId, { by: 'on-call' });
    assert.equal((await refund.result()).output, REFUNDED);
    for (const worker of workers.slice(1)) await worker.stop();
    console.log(
      `The Dockerfile's steps ran, and ${workers.length} workers carried a scripted run and shut down cleanly.`,
    );
  } finally {
    for (const step of undo) await step();
  }
}

/** Carries out COPY and RUN, with a folder for each stage's /app. Steps that change the system are left out. */
function build(scratch) {
  const image = { env: {} };
  const stages = {};
  for (const line of readFileSync('Dockerfile', 'utf8').split(/\r?\n/)) {
    const [instruction, ...words] = line.split(' ');
    const rest = words.join(' ');
    if (instruction === 'FROM') image.folder = stages[words[2]] = mkdtempSync(join(scratch, 'stage-'));
    if (instruction === 'RUN' && !rest.startsWith('apt-get')) execSync(rest, { cwd: image.folder, stdio: 'inherit' });
    if (instruction === 'ENV') Object.assign(image.env, Object.fromEntries([rest.split('=')]));
    if (instruction === 'ENTRYPOINT' || instruction === 'CMD') image[instruction] = JSON.parse(rest);
    if (instruction !== 'COPY') continue;
    const stage = words[0].startsWith('--from=') && stages[words.shift().split('=')[1]];
    const target = join(image.folder, words.pop());
    for (const source of words.map((path) => (stage ? path.replace('/app', stage) : path))) {
      cpSync(source, statSync(source).isFile() ? join(target, basename(source)) : target, {
        recursive: true,
        verbatimSymlinks: true,
      });
    }
  }
  return image;
}

/** Returns the worker's settings, with loopback addresses in place of the services' names. */
async function startServers({ postgres, worker }, later) {
  const database = await (await jiti.import('../test/support/postgres.ts')).startPostgres();
  later(() => database.dispose());
  const admin = new pg.Client(database.url);
  await admin.connect();
  const user = postgres.environment.POSTGRES_USER;
  await admin.query(`CREATE ROLE ${user} LOGIN`);
  await admin.query(`CREATE DATABASE ${user} OWNER ${user}`).finally(() => admin.end());

  const temporal = await startDevServer({ ui: false });
  later(() => temporal.stop());
  const settings = { TEMPORAL_ADDRESS: temporal.address, TEMPORAL_NAMESPACE: NAMESPACE };
  const PATH = dirname(await findTemporal()) + delimiter + process.env.PATH;
  // Twice, as every `docker compose up` runs it.
  for (let time = 0; time < 2; time++)
    await run('sh', ['docker/namespace.sh'], { env: { PATH, HOME: tmpdir(), ...settings } });

  const given = Object.entries(worker.environment).filter(([, value]) => value !== null);
  const store = worker.environment.LOOPWRIGHT_STORE.replace('@postgres:5432', `@${new URL(database.url).host}`);
  return { ...Object.fromEntries(given), ...settings, LOOPWRIGHT_STORE: store, PATH: process.env.PATH };
}

async function startWorker(image, { healthcheck }, env, later) {
  const port = String(await freePort());
  const onFreePort = (words) => words.map((word) => word.replace(HEALTH_PORT, port));
  const [program, ...args] = onFreePort([...image.ENTRYPOINT, ...image.CMD]);
  const [, check, ...checkArgs] = onFreePort(healthcheck.test);
  const child = spawn(program, args, { cwd: image.folder, env, stdio: ['ignore', 'ignore', 'inherit'] });
  const exited = once(child, 'exit');
  later(() => child.kill('SIGKILL'));
  const isHealthy = () => run(check, checkArgs).then(Boolean, () => false);
  for (const deadline = Date.now() + 60_000; !(await isHealthy()); await sleep(250)) {
    assert.ok(child.exitCode === null && Date.now() < deadline, 'the worker never became healthy');
  }
  return {
    async stop() {
      child.kill('SIGTERM');
      assert.deepEqual(await exited, [0, null]);
      assert.equal(await isHealthy(), false);
    },
  };
}
