// Processes, from spawning to the point where they are of use.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from '../setup';
import { type Surface, timed } from './surface';

export const CLI = join(ROOT, 'dist/cli/main.js');

export async function runNode(args: string[], options: { cwd: string; env?: NodeJS.ProcessEnv }): Promise<string> {
  return (await promisify(execFile)(process.execPath, args, { ...options, maxBuffer: Infinity })).stdout;
}

const node = (label: string, ...args: string[]): Surface => ({
  label,
  prepare: async () => () => timed(() => runNode(args, { cwd: ROOT })),
});

export const bareNode = node('Starting Node and nothing else', '-e', '');
export const temporalImport = node('Node and importing `@temporalio/client`', '-e', 'require("@temporalio/client")');
export const clientImport = node('Node and importing `loopwright/client`', '-e', 'require("loopwright/client")');
export const cliHelp = node('`loopwright --help`', CLI, '--help');

export const workerStart: Surface = {
  label: 'Starting a worker, tools',
  small: [20, 4],
  prepare: async (size, lab) => async () => {
    const { startUpMs } = await lab.enter('loopwright', { spareTools: size - 3 });
    await lab.dismiss();
    return startUpMs;
  },
};
