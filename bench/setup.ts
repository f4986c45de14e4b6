// Gets a Node that every contestant runs on, and builds the contestants.
import { execFileSync, execSync } from 'node:child_process';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { arch, cpus, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { findTemporal } from '../src/dev';
import { cacheFolder, installFromCondaForge, isProgram } from '../src/dev/programs';
import type { Entry } from './contestants';

export const ROOT = join(__dirname, '..');
export const STAGE = join(__dirname, 'stage/dist');
const PEERS = join(__dirname, 'peers');

/** The peers need 22.12 or later. */
export async function findNode(): Promise<string> {
  if (process.versions.node.localeCompare('22.12', 'en', { numeric: true }) >= 0) return process.execPath;
  const prefix = join(cacheFolder(), 'node-24');
  const node = join(prefix, 'bin/node');
  if (isProgram(node)) return node;
  console.error(`Installing Node 24 from conda-forge into ${prefix}`);
  await installFromCondaForge('nodejs=24', prefix).catch((error: Error) => {
    throw new Error(`The benchmark needs Node 22.12 or later. Install it from https://nodejs.org (${error.message}).`);
  });
  return node;
}

export const buildStage = () => compile(join(__dirname, 'stage'));

const built = new Set<string>();

/** The program of a contestant's process. Peers are installed, compiled and bundled on first use. */
export function programOf(adapter: Entry['adapter']): { file: string; bundle?: string } {
  if (adapter !== 'openai-agents' && adapter !== 'ai-sdk') return { file: join(STAGE, `${adapter}.js`) };
  const file = join(PEERS, `dist/peers/${adapter}.js`);
  const bundle = join(PEERS, `dist/${adapter}.bundle.js`);
  if (built.size === 0) buildPeers();
  if (!built.has(adapter)) execFileSync(process.execPath, [file, bundle], { stdio: 'pipe' });
  built.add(adapter);
  return { file, bundle };
}

function buildPeers(): void {
  const modified = (file: string) => statSync(join(PEERS, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (modified('node_modules/.package-lock.json') < modified('package-lock.json')) {
    execSync('npm ci --ignore-scripts --no-audit --no-fund --loglevel=error', { cwd: PEERS, stdio: ['ignore', 2, 2] });
  }
  compile(PEERS);
}

function compile(project: string): void {
  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc');
  execFileSync(process.execPath, [tsc, '--project', project], { stdio: ['ignore', 2, 2] });
}

export async function describeSetup(): Promise<string> {
  const output = (program: string, ...args: string[]) => execFileSync(program, args, { cwd: ROOT }).toString().trim();
  const manifest = (folder: string) => JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const [ours, peers] = [manifest(ROOT), manifest(PEERS).dependencies];
  const commit = existsSync(join(ROOT, '.git')) ? ` at ${output('git', 'describe', '--always', '--dirty')}` : '';
  const server = /Server ([\d.]+)/.exec(output(await findTemporal(), '--version'))?.[1];
  const peerVersions = ['@temporalio/openai-agents', '@openai/agents-core', '@temporalio/ai-sdk', 'ai'];
  return (
    `${new Date().toISOString().slice(0, 10)}: ${cpus().length} cores of ${cpus()[0]?.model}, ` +
    `${Math.round(totalmem() / 2 ** 30)} GiB, ${type()} ${arch()}. Node ${process.versions.node}, ` +
    `Temporal server ${server}, Loopwright ${ours.version}${commit} on SDK ${ours.dependencies['@temporalio/worker']}. ` +
    `${peerVersions.map((name) => `${name} ${peers[name]}`).join(', ')}.`
  );
}
