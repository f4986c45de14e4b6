// Checks docker-compose.yml without a Docker engine. With --run, it also rehearses the worker's image on this machine.
// Needs `npm run build` first.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { parse } from 'yaml';
import { cacheFolder, findOnPath, installFromCondaForge, isProgram } from '../dist/dev/programs.js';
import { TUNING } from '../dist/dev/server.js';

const { values: flags } = parseArgs({ options: { run: { type: 'boolean' } } });
const { services } = await readCompose();
checkServices();
checkTuning();
console.log('docker-compose.yml is valid.');
if (flags.run) await (await import('./rehearse-compose.mjs')).rehearse(services);

async function readCompose() {
  const prefix = join(cacheFolder(), 'docker-compose');
  const program = findOnPath('docker-compose') ?? join(prefix, 'bin/docker-compose');
  if (!isProgram(program)) await installFromCondaForge('docker-compose', prefix);
  // With none of the developer's own settings, so that the defaults are what is checked.
  const options = { env: { PATH: process.env.PATH }, encoding: 'utf8' };
  return JSON.parse(execFileSync(program, ['--env-file', devNull, 'config', '--format', 'json'], options));
}

function checkServices() {
  for (const [name, service] of Object.entries(services)) {
    for (const port of service.ports ?? []) assert.equal(port.host_ip, '127.0.0.1', `${name} is open to the network`);
    for (const { type, source } of service.volumes ?? []) if (type === 'bind') statSync(source);
    if (service.image) assert.match(service.image, /^(?!.*auto-setup).*:\d/, `${name} needs a supported, pinned image`);
    if (service.restart === 'unless-stopped') assert.ok(service.healthcheck, `${name} has no health check`);
  }
  const { worker, postgres } = services;
  assert.ok(!worker.ports && !worker.container_name, 'a port or container name keeps workers from scaling');
  assert.ok(
    postgres.volumes.some(({ type }) => type === 'volume'),
    'postgres has no volume',
  );
}

function checkTuning() {
  const config = parse(readFileSync('docker/dynamic-config.yaml', 'utf8'));
  for (const [key, value] of Object.entries(TUNING))
    assert.deepEqual(config[key], [{ value }], `${key} differs from dev`);
}
