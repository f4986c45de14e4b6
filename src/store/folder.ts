import { randomUUID } from 'node:crypto';
import { closeSync, fsync, mkdirSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { access, link, mkdir, opendir, readdir, readFile, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { LRUCache } from 'lru-cache';
import { FORMAT } from '../contract';
import { checkFormat, checkKey, type DriverOptions, isKey, newStoreId, untilResolved } from './driver';
import type { Store } from './store';

const MARKER = 'store.json';
const flush = promisify(fsync);
const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

/**
 * A store in a folder, for the workers of one machine. Objects are files at `<path>/<store id>/<run>/<name>`.
 * With the id in every path, a folder that is removed or swapped fails each call, at no cost to the others.
 */
export function folderStore(path: string, options: DriverOptions = {}): Store {
  const folder = resolve(path);
  const id = untilResolved(() => identify(folder, options));
  const root = async (): Promise<string> => join(folder, await id());
  const runFolder = async (run: string): Promise<string> => join(await root(), checkKey(run));
  const flushedRuns = new LRUCache<string, true>({ max: 10_000 });

  /** Takes "no such file" as absence only while the store itself is still there. */
  async function unlessAbsent<T>(reading: Promise<T>): Promise<T | undefined> {
    try {
      return await reading;
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') throw error;
      await access(await root());
      return undefined;
    }
  }

  return {
    id,
    async put(run, name, bytes, { durable = true } = {}) {
      const parent = await runFolder(run);
      if (!flushedRuns.has(run)) makeFolder(parent);
      await replaceFile(join(parent, checkKey(name)), bytes, durable);
      if (!durable) return;
      await Promise.all([flushFolder(parent), flushedRuns.get(run) ?? flushFolder(dirname(parent))]);
      flushedRuns.set(run, true);
    },
    get: async (run, name) => unlessAbsent(readFile(join(await runFolder(run), checkKey(name)))),
    async *runs() {
      for await (const entry of await opendir(await root())) if (isKey(entry.name)) yield entry.name;
    },
    names: async (run) => (await unlessAbsent(readdir(await runFolder(run))))?.filter(isKey) ?? [],
    async delete(run) {
      flushedRuns.delete(run);
      await unlessAbsent(rm(await runFolder(run), { recursive: true }));
    },
    close: async () => {},
  };
}

/** Reads the folder's id, after giving it one if it is new. */
async function identify(folder: string, options: DriverOptions): Promise<string> {
  const marker = join(folder, MARKER);
  const text = await readFile(marker, 'utf8').catch(async (error: unknown) => {
    if (codeOf(error) !== 'ENOENT') throw error;
    if (options.create === false) throw new Error(`There is no store in ${folder}`);
    await create(folder);
    return readFile(marker, 'utf8');
  });
  try {
    const { format, id } = JSON.parse(text) as { format: number; id: string };
    checkFormat(format);
    return checkKey(id);
  } catch (error) {
    throw new Error(`Cannot use ${marker} as the store's marker: ${(error as Error).message}`);
  }
}

async function create(folder: string): Promise<void> {
  const id = newStoreId();
  const draft = join(folder, `${id}.json`);
  await mkdir(join(folder, id), { recursive: true, mode: 0o700 });
  await replaceFile(draft, Buffer.from(JSON.stringify({ format: FORMAT, id })), true);
  try {
    // Unlike a rename, a link never replaces: of several processes, the first names the store.
    await link(draft, join(folder, MARKER));
  } catch (error) {
    await rm(join(folder, id), { recursive: true });
    if (codeOf(error) !== 'EEXIST') throw error;
  } finally {
    await rm(draft);
  }
  await flushFolder(folder);
}

// Only the flushes below wait for the disk. The other calls take less CPU than a trip to the thread pool would.

async function replaceFile(path: string, bytes: Uint8Array, durable: boolean): Promise<void> {
  const draft = `${path}.${randomUUID()}`;
  const file = createFile(draft);
  try {
    try {
      writeFileSync(file, bytes);
      if (durable) await flush(file);
    } finally {
      closeSync(file);
    }
    renameSync(draft, path);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}

/** The run's folder may have been pruned since this process last wrote to it. */
function createFile(path: string): number {
  try {
    return openSync(path, 'wx', 0o600);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error;
  }
  makeFolder(dirname(path));
  return openSync(path, 'wx', 0o600);
}

/** Never makes the folders above it, so that a store that is gone stays an outage. */
function makeFolder(path: string): void {
  try {
    mkdirSync(path, 0o700);
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  }
}

async function flushFolder(path: string): Promise<void> {
  // Windows cannot flush a folder.
  if (process.platform === 'win32') return;
  const folder = openSync(path, 'r');
  try {
    await flush(folder);
  } finally {
    closeSync(folder);
  }
}
