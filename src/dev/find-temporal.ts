import { copyFile, mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { oneLine } from '../text';
import { cacheFolder, executableName, findOnPath, installFromCondaForge, isProgram } from './programs';

const HOW_TO_GET =
  'Install it with "brew install temporal" or from https://docs.temporal.io/cli, ' +
  'then put it on PATH or set TEMPORAL_CLI_PATH.';

/** Each gets the program into an empty folder and returns its path. */
const SOURCES = { 'conda-forge': fromCondaForge, "Temporal's download": fromTemporalSdk };

/** The path of the `temporal` program, which is installed into the user's cache folder if it is nowhere else. */
export async function findTemporal(): Promise<string> {
  const chosen = process.env.TEMPORAL_CLI_PATH;
  if (chosen) {
    if (isProgram(chosen)) return resolve(chosen);
    throw new Error(`TEMPORAL_CLI_PATH is ${chosen}, which is not a program. Point it at "temporal", or unset it.`);
  }
  const cached = join(cacheFolder(), executableName('temporal'));
  return findOnPath('temporal') ?? (isProgram(cached) ? cached : install(cached));
}

async function install(target: string): Promise<string> {
  await mkdir(dirname(target), { recursive: true });
  const failures: string[] = [];
  for (const [source, fetchInto] of Object.entries(SOURCES)) {
    const scratch = await mkdtemp(`${target}-`);
    try {
      // The program appears whole or not at all, so processes that install at once do not disturb each other.
      await copyFile(await fetchInto(scratch), join(scratch, 'whole'));
      await rename(join(scratch, 'whole'), target);
    } catch (error) {
      failures.push(`${source}: ${oneLine((error as Error).message, 300)}`);
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
    if (isProgram(target)) return target;
  }
  throw new Error(`The temporal program is missing and could not be installed (${failures.join('; ')}). ${HOW_TO_GET}`);
}

async function fromCondaForge(folder: string): Promise<string> {
  await installFromCondaForge('temporalio-cli', join(folder, 'env'));
  return findIn(folder, (name) => name === executableName('temporal'));
}

/** The SDK downloads only on the way to starting a server, so this starts one and stops it. */
async function fromTemporalSdk(folder: string): Promise<string> {
  const { Runtime } = require('@temporalio/worker') as typeof import('@temporalio/worker');
  const { version: sdkVersion } = require('@temporalio/worker/package.json') as { version: string };
  const runtime = Runtime.instance();
  const server = await runtime.createEphemeralServer({
    type: 'dev-server',
    exe: {
      type: 'cached-download',
      downloadDir: folder,
      version: 'default',
      ttl: 86_400_000,
      sdkName: 'sdk-typescript',
      sdkVersion,
    },
    namespace: 'default',
    ip: '127.0.0.1',
    port: null,
    uiPort: null,
    dbFilename: null,
    ui: false,
    log: { format: 'pretty', level: 'error' },
    extraArgs: [],
    startupTimeout: 60_000,
  });
  await runtime.shutdownEphemeralServer(server);
  return findIn(folder, (name) => name.startsWith('temporal'));
}

async function findIn(folder: string, matches: (name: string) => boolean): Promise<string> {
  const paths = (await readdir(folder, { recursive: true })).sort().map((path) => join(folder, path));
  const program = paths.find((path) => matches(basename(path)) && isProgram(path));
  if (!program) throw new Error('it held no temporal program');
  return program;
}
