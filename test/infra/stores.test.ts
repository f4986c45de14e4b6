import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { Client } from 'pg';
import { openStore } from '../../src/store/open';
import type { Store } from '../../src/store/store';
import { type Postgres, startPostgres } from '../support/postgres';

const scratch = mkdtempSync(join(tmpdir(), 'loopwright-stores-'));
const opened: Store[] = [];
let postgres: Postgres;

beforeAll(async () => void (postgres = await startPostgres()), 600_000);
afterAll(async () => {
  await Promise.all(opened.map((store) => store.close()));
  await postgres.dispose();
  rmSync(scratch, { recursive: true });
});

function open(location: string) {
  opened.push(openStore(location));
  return opened.at(-1)!;
}

async function sql(url: string, text: string) {
  const client = new Client(url);
  await client.connect();
  await client.query(text).finally(() => client.end());
}

async function runsOf(store: Store) {
  const runs = [];
  for await (const run of store.runs()) runs.push(run);
  return runs.sort();
}

const read = async (store: Store, run: string, name: string) => (await store.get(run, name))?.toString();

const folder = {
  create: async () => join(scratch, randomUUID(), 'store'),
  takeAway: async (path: string) => renameSync(path, `${path}-away`),
  bringBack: async (path: string) => renameSync(`${path}-away`, path),
  wipe: async (path: string) => rmSync(path, { recursive: true }),
  setFormat: async (path: string) => writeFileSync(join(path, 'store.json'), '{"format":99}'),
};
const database = {
  async create() {
    const schema = `s${randomBytes(6).toString('hex')}`;
    await sql(postgres.url, `CREATE SCHEMA ${schema}`);
    return `${postgres.url}?options=-csearch_path%3D${schema}`;
  },
  takeAway: () => postgres.stop(),
  bringBack: () => postgres.start(),
  wipe: (url: string) => sql(url, 'DROP TABLE loopwright_store, loopwright_objects'),
  setFormat: (url: string) => sql(url, 'UPDATE loopwright_store SET format = 99'),
};

describe.each([
  ['folder', folder],
  ['PostgreSQL', database],
])('the %s store', (_name, driver) => {
  let location: string;
  let store: Store;
  beforeEach(async () => void (store = open((location = await driver.create()))));

  test.each([0, 1, 3_000_000])('gives another process the %i bytes that were put', async (size) => {
    const bytes = randomBytes(size);
    await store.put('run', 'name', new Uint8Array(bytes));
    expect(bytes.equals((await open(location).get('run', 'name'))!)).toBe(true);
  });

  test('lists and deletes by run', async () => {
    await store.put('a', 'one', Buffer.from('1'));
    await store.put('a', 'two', Buffer.from('2'), { durable: false });
    await store.put('a-2', 'one', Buffer.from('3'));
    expect(await runsOf(store)).toEqual(['a', 'a-2']);
    expect((await store.names('a')).sort()).toEqual(['one', 'two']);

    await store.delete('a');
    await store.delete('never-was');
    expect(await runsOf(store)).toEqual(['a-2']);
    expect(await store.names('a')).toEqual([]);
    expect([await read(store, 'a', 'one'), await read(store, 'a-2', 'one')]).toEqual([undefined, '3']);
    expect(await store.get('a-2', 'two')).toBeUndefined();
  });

  test('lists more runs than fit one page', async () => {
    const runs = Array.from({ length: 1_010 }, (_, index) => `run-${index}`);
    for (const run of runs) await store.put(run, 'x', Buffer.of(), { durable: false });
    expect(await runsOf(store)).toEqual(runs.sort());
  });

  test('never shows half of a replaced object', async () => {
    const reader = open(location);
    const versions = [...'abcdefgh'].map((letter) => letter.repeat(100_000));
    await store.put('run', 'name', Buffer.from(versions[0]));
    const seen = await Promise.all(
      versions.map(async (text) => {
        await store.put('run', 'name', Buffer.from(text));
        return read(reader, 'run', 'name');
      }),
    );
    expect(seen.every((text) => versions.includes(text!))).toBe(true);
    expect(await store.names('run')).toEqual(['name']);
  });

  test('has one id however many create it at once, and no other store has it', async () => {
    const ids = await Promise.all(Array.from({ length: 6 }, () => open(location).id()));
    expect(new Set(ids).size).toBe(1);
    expect(await open(await driver.create()).id()).not.toBe(ids[0]);
  });

  async function expectOutage() {
    await expect(store.get('run', 'name')).rejects.toBeDefined();
    await expect(store.put('other', 'name', Buffer.of(1))).rejects.toBeDefined();
    await expect(store.names('run')).rejects.toBeDefined();
    await expect(store.delete('run')).rejects.toBeDefined();
    await expect(runsOf(store)).rejects.toBeDefined();
  }

  test('rejects while it is away, and carries on with nothing lost', async () => {
    await store.put('run', 'name', Buffer.from('kept'));
    await driver.takeAway(location);
    await expectOutage().finally(() => driver.bringBack(location));
    expect(await read(store, 'run', 'name')).toBe('kept');
  });

  test('never takes a new, empty store in its place for itself', async () => {
    await store.put('run', 'name', Buffer.from('old'));
    await driver.wipe(location);
    const successor = open(location);
    await successor.put('run', 'name', Buffer.from('new'));
    await expectOutage();
    expect(await read(successor, 'run', 'name')).toBe('new');
    expect(await runsOf(successor)).toEqual(['run']);
  });

  test('refuses a newer format', async () => {
    await store.id();
    await driver.setFormat(location);
    await expect(open(location).id()).rejects.toThrow(/format 99. Upgrade Loopwright/);
  });

  test.each(['', '..', '../x', 'a/b', "a'b", 'a\0', 'a'.repeat(201)])('refuses the key %j', async (key) => {
    await expect(store.put(key, 'name', Buffer.of())).rejects.toThrow('not a store key');
    await expect(store.get('run', key)).rejects.toThrow('not a store key');
    await expect(store.delete(key)).rejects.toThrow('not a store key');
  });
});

test('a folder is made on first use, for its owner alone', async () => {
  const path = await folder.create();
  const store = open(path);
  expect(existsSync(path)).toBe(false);
  await store.put('run', 'name', Buffer.of(1));
  const paths = ['.', ...readdirSync(path, { recursive: true, encoding: 'utf8' })];
  expect(paths.map((name) => statSync(join(path, name)).mode & 0o077)).toEqual([0, 0, 0, 0, 0]);
});

test('a database that accepts connections and never answers is an outage', async () => {
  const silent = createServer((socket) => socket.resume()).listen(0, '127.0.0.1');
  await once(silent, 'listening');
  const connected = once(silent, 'connection');
  jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate'] });
  try {
    const outcome = open(`postgres://127.0.0.1:${(silent.address() as any).port}/db`)
      .id()
      .catch(String);
    await connected;
    jest.advanceTimersByTime(5_000);
    expect(await outcome).toMatch(/timeout/);
  } finally {
    jest.useRealTimers();
    silent.close();
  }
});

test('a database role needs no right to create tables that are there', async () => {
  await open(postgres.url).id();
  await sql(
    postgres.url,
    `CREATE ROLE worker LOGIN;
     GRANT SELECT ON loopwright_store TO worker;
     GRANT SELECT, INSERT, UPDATE, DELETE ON loopwright_objects TO worker`,
  );
  const store = open(postgres.url.replace('postgres@', 'worker@'));
  await store.put('run', 'name', Buffer.from('x'), { durable: false });
  expect(await read(store, 'run', 'name')).toBe('x');
  await store.delete('run');
  expect(await runsOf(store)).toEqual([]);
});

test('errors never show a password', async () => {
  const as = (user: string) => postgres.url.replace('postgres@', `${user}@`);
  const attempts = [as('nobody:hunter2'), as('nobody:hunter2/x'), as('nobody:hunter2').replace('postgres:', 'mysql:')];
  const errors = await Promise.all(attempts.map(async (url) => (async () => open(url).id())().catch(inspect)));
  expect(errors).toEqual([
    expect.stringContaining('role "nobody" does not exist'),
    expect.stringContaining('Percent-encode'),
    expect.stringContaining('"mysql:" URL'),
  ]);
  expect(errors.join()).not.toContain('hunter2');
});

test.each(['', ' ', 's3://bucket', 'postgres:/db', '"postgres://db"'])('%j is not taken for a folder', (location) => {
  expect(() => openStore(location)).toThrow('Give a folder or a postgres:// URL');
});
