import { Command } from 'commander';
import { healthOption, serveHealth } from '../../src/cli/health';
import { freePort } from '../../src/dev/process';
import { scriptedModel } from '../../src/testing';
import { createWorker } from '../../src/worker';
import { scratchFolder } from '../support/harness';
import { shop } from './shop';

const parse = (text: string) =>
  new Command()
    .exitOverride()
    .configureOutput({ writeErr: () => {} })
    .addOption(healthOption())
    .parse(['--health', text], { from: 'user' })
    .opts().health;

test('the address is loopback unless a host is given', () => {
  expect(['8081', '0.0.0.0:80', '[::]:80'].map(parse)).toEqual([
    { host: '127.0.0.1', port: 8081 },
    { host: '0.0.0.0', port: 80 },
    { host: '::', port: 80 },
  ]);
  for (const bad of ['', 'http', '0', '70000']) expect(() => parse(bad)).toThrow('Give a port such as 8081');
});

test('a worker is healthy only while it takes tasks', async () => {
  const agents = shop().app.agents(scriptedModel([]));
  const worker = await createWorker({ agents, store: scratchFolder(), taskQueue: 'health' });
  const port = await freePort();
  const server = await serveHealth(worker, { host: '127.0.0.1', port });
  const status = async () => (await fetch(`http://127.0.0.1:${port}/any`, { method: 'HEAD' })).status;

  const running = worker.run();
  const whileRunning = await status();
  worker.shutdown();
  const whileDraining = await status();
  await running.finally(() => server.close());
  expect([whileRunning, whileDraining]).toEqual([200, 503]);
});
