// Installs the package outside the checkout, as a user would, and runs the README's example there on each Node.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { freePort } from '../dist/dev/process.js';
import { cacheFolder, installFromCondaForge } from '../dist/dev/programs.js';
import { answer, call, startModelServer } from '../dist/testing/index.js';

const scratch = mkdtempSync(join(tmpdir(), 'loopwright-package-'));
const run = async (program, args, options) => (await promisify(execFile)(program, args, options)).stdout;
const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
const entries = Object.keys(exports).flatMap((path) => (path.endsWith('.json') ? [] : `loopwright${path.slice(1)}`));

async function folderOfNode(major) {
  if (process.versions.node.startsWith(`${major}.`)) return dirname(process.execPath);
  const prefix = join(cacheFolder(), `node-${major}`);
  if (!existsSync(join(prefix, 'bin/node'))) await installFromCondaForge(`nodejs=${major}`, prefix);
  return join(prefix, 'bin');
}

async function check({ node, openai, source }) {
  const cwd = join(scratch, `node-${node}`);
  mkdirSync(cwd);
  const model = await startModelServer([
    call('refund', { orderId: '42', cents: 8000 }),
    answer({ reply: 'Refunded.' }),
  ]);
  const [port, uiPort, consolePort] = [await freePort(), await freePort(), await freePort()];
  const PATH = [await folderOfNode(node), process.env.PATH].join(delimiter);
  const options = {
    cwd,
    env: { ...process.env, PATH, OPENAI_BASE_URL: model.url, TEMPORAL_ADDRESS: `127.0.0.1:${port}` },
  };

  writeFileSync(join(cwd, 'package.json'), '{}');
  await run('npm', ['install', source, `openai@${openai}`, 'zod'], options);
  for (const [, code, name] of readFileSync('README.md', 'utf8').matchAll(/^```ts\n(\/\/ (\S+)\n[^]*?)^```/gm)) {
    writeFileSync(join(cwd, name), code);
  }
  const sameBothWays = `for (const entry of ${JSON.stringify(entries)}) import(entry).then((imported) =>
    Object.keys(require(entry)).forEach((name) => assert.equal(imported[name], require(entry)[name], name)))`;
  await run('node', ['-e', sameBothWays], options);

  const ports = ['--port', port, '--ui-port', uiPort, '--console-port', consolePort].map(String);
  const dev = spawn('node_modules/.bin/loopwright', ['dev', 'agents.ts', ...ports], options);
  const exited = once(dev, 'exit');
  try {
    await new Promise((ready, fail) => {
      let said = '';
      for (const stream of [dev.stdout, dev.stderr])
        stream.on('data', (chunk) => (said += chunk).includes('worker is running') && ready());
      exited.then(() => fail(new Error(`loopwright dev exited:\n${said}`)));
    });
    assert.match(
      await run('npx', ['jiti', 'start.mts'], options),
      /^Refunded\.[^]*outcome: 'done'[^]*approvedBy: 'on-call'/,
    );
    assert.match(await (await fetch(`http://127.0.0.1:${consolePort}/`)).text(), /Loopwright/);
    model.assertDone();
  } finally {
    dev.kill('SIGTERM');
    await model.close();
  }
  assert.deepEqual(await exited, [0, null]);
  console.log(
    `The README's example ran on Node ${(await run('node', ['-v'], options)).trim()} with openai ${openai}, from ${source}`,
  );
}

try {
  const packed = await run('npm', ['pack', '--ignore-scripts', '--silent', '--pack-destination', scratch]);
  const tarball = join(scratch, packed.trim().split('\n').at(-1));
  await check({ node: 20, openai: 6, source: `git+${pathToFileURL(resolve('.'))}` });
  await check({ node: 22, openai: 6, source: tarball });
  await check({ node: 24, openai: 7, source: tarball });
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
