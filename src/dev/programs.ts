// Finds programs on this machine, and installs them from conda-forge into the user's cache folder.
import { execFile } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';

export const executableName = (name: string): string => (process.platform === 'win32' ? `${name}.exe` : name);

export const cacheFolder = (): string => join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'loopwright');

export function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function findOnPath(name: string): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, executableName(name))).find(isProgram);
}

/** Installs a package into the new folder `prefix`. */
export async function installFromCondaForge(name: string, prefix: string): Promise<void> {
  const conda = findOnPath('micromamba') ?? findOnPath('conda');
  if (!conda) throw new Error('neither micromamba nor conda is on PATH');
  const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '-c', 'conda-forge', name];
  await promisify(execFile)(conda, args, { timeout: 600_000 });
}
