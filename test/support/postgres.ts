import { execFile } from 'node:child_process';
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { chmod, chown, mkdir, mkdtemp, rm, symlink } from 'node:fs/promises';
import { tmpdir, userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { freePort, LOOPBACK, type ServerProcess, startServerProcess } from '../../src/dev/process';
import { findOnPath, installFromCondaForge, isProgram } from '../../src/dev/programs';

const DEBIAN = '/usr/lib/postgresql';
const NOBODY = 65534;

export interface Postgres {
  url: string;
  /** Stops at once, as a crash would. */
  stop(): Promise<void>;
  /** Starts again, on the same port and data. */
  start(): Promise<void>;
  dispose(): Promise<void>;
}

/** Starts a real PostgreSQL server on a free loopback port, with a database of its own. */
export async function startPostgres(): Promise<Postgres> {
  const bin = await findPostgres();
  const data = await mkdtemp(join(tmpdir(), 'loopwright-pg-'));
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) await chown(data, user.uid, user.gid);
  const options = { ...user, cwd: data, env: { PATH: process.env.PATH, LC_ALL: 'C' } };
  const init = ['-D', data, '--username=postgres', '--auth=trust', '--encoding=UTF8', '--no-sync'];
  await promisify(execFile)(join(bin, 'initdb'), init, options);

  const port = await freePort();
  const args = ['-D', data, '-h', LOOPBACK, '-p', String(port), '-k', ''];
  let server: ServerProcess | undefined;
  const postgres: Postgres = {
    url: `postgres://postgres@${LOOPBACK}:${port}/postgres`,
    async start() {
      server ??= await startServerProcess(join(bin, 'postgres'), args, { ...options, ready: /ready to accept conn/ });
    },
    async stop() {
      await server?.stop('SIGQUIT');
      server = undefined;
    },
    async dispose() {
      await postgres.stop();
      await rm(data, { recursive: true, force: true });
    },
  };
  await postgres.start();
  return postgres;
}

/** The folder that holds `initdb` and `postgres`. */
async function findPostgres(): Promise<string> {
  const debian = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, 'bin/postgres')) : [];
  const found = [...debian, findOnPath('postgres')].find((path) => path && isProgram(path));
  return found ? dirname(realpathSync(found)) : install();
}

/** Installs under the temporary folder, because root's home is closed to the user that the server runs as. */
async function install(): Promise<string> {
  const home = join(tmpdir(), `loopwright-postgres-${userInfo().uid}`);
  const current = join(home, 'current');
  if (isProgram(join(current, 'postgres'))) return current;
  await mkdir(home, { recursive: true, mode: 0o755 });
  const scratch = await mkdtemp(join(home, 'install-'));
  await chmod(scratch, 0o755);
  await installFromCondaForge('postgresql', join(scratch, 'env')).catch((cause) => {
    throw new Error('These tests need PostgreSQL. Install it, such as with "apt-get install postgresql".', { cause });
  });
  // A conda folder cannot be moved, so a link marks the first whole one.
  await symlink(join(scratch, 'env/bin'), current).catch(() => {});
  return join(scratch, 'env/bin');
}
