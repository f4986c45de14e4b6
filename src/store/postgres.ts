import type { Pool, QueryResultRow } from 'pg';
import { FORMAT } from '../contract';
import { checkFormat, checkKey, type DriverOptions, untilResolved } from './driver';
import type { Store } from './store';

const UNDEFINED_TABLE = '42P01';
const RUNS_PER_PAGE = 1_000;

// One transaction, under a lock, because concurrent CREATE TABLE IF NOT EXISTS statements can collide.
const CREATE = `
  SELECT pg_advisory_xact_lock(hashtext('loopwright_store'));
  CREATE TABLE IF NOT EXISTS loopwright_store (id text PRIMARY KEY, format integer NOT NULL);
  CREATE TABLE IF NOT EXISTS loopwright_objects (
    run text COLLATE "C", name text COLLATE "C", bytes bytea NOT NULL, PRIMARY KEY (run, name));
  INSERT INTO loopwright_store SELECT right(gen_random_uuid()::text, 12), ${FORMAT} WHERE NOT EXISTS (SELECT FROM loopwright_store)`;

// Each statement yields one row only from the store with id $1, so a replaced database never passes for an empty one.
const THIS_STORE = 'FROM loopwright_store WHERE id = $1';
const upsert = (condition: string): string => `
  INSERT INTO loopwright_objects SELECT $2, $3, $4 ${THIS_STORE} ${condition}
  ON CONFLICT (run, name) DO UPDATE SET bytes = excluded.bytes RETURNING true`;
const PUT = upsert('');
const PUT_UNFLUSHED = upsert(`AND set_config('synchronous_commit', 'off', true) = 'off'`);
const GET = `SELECT (SELECT bytes FROM loopwright_objects WHERE run = $2 AND name = $3) AS bytes ${THIS_STORE}`;
const NAMES = `SELECT ARRAY(SELECT name FROM loopwright_objects WHERE run = $2) AS names ${THIS_STORE}`;
const RUNS = `SELECT ARRAY(
  SELECT DISTINCT run FROM loopwright_objects WHERE run > $2 ORDER BY run LIMIT ${RUNS_PER_PAGE}) AS runs ${THIS_STORE}`;
const DELETE = `
  WITH deleted AS (DELETE FROM loopwright_objects WHERE run = $2 AND EXISTS (SELECT ${THIS_STORE}))
  SELECT true ${THIS_STORE}`;

/** A store in two PostgreSQL tables, which it creates on first use. */
export function postgresStore(url: string, options: DriverOptions = {}): Store {
  let connecting: Promise<Pool> | undefined;
  const pool = (): Promise<Pool> => (connecting ??= createPool(url));
  const id = untilResolved(async () => identify(await pool(), options));

  async function query<Row extends QueryResultRow>(text: string, ...values: unknown[]): Promise<Row> {
    const [row] = (await (await pool()).query<Row>(text, [await id(), ...values])).rows;
    if (!row) throw new Error('The database now holds another store. Restore the earlier one, or restart.');
    return row;
  }

  return {
    id,
    async put(run, name, bytes, { durable = true } = {}) {
      await query(durable ? PUT : PUT_UNFLUSHED, checkKey(run), checkKey(name), bytes);
    },
    get: async (run, name) =>
      (await query<{ bytes: Buffer | null }>(GET, checkKey(run), checkKey(name))).bytes ?? undefined,
    async *runs() {
      for (let after: string | undefined = ''; after !== undefined;) {
        const { runs }: { runs: string[] } = await query(RUNS, after);
        yield* runs;
        after = runs[RUNS_PER_PAGE - 1];
      }
    },
    names: async (run) => (await query<{ names: string[] }>(NAMES, checkKey(run))).names,
    async delete(run) {
      await query(DELETE, checkKey(run));
    },
    async close() {
      const closing = connecting;
      connecting = undefined;
      await (await closing)?.end();
    },
  };
}

async function createPool(url: string): Promise<Pool> {
  const { Pool } = require('pg') as typeof import('pg');
  const pool = new Pool({
    connectionString: url,
    fallback_application_name: 'loopwright',
    connectionTimeoutMillis: 5_000,
    statement_timeout: 10_000,
    // For a server that is frozen or cut off, and so cannot time out by itself.
    query_timeout: 12_000,
    keepAlive: true,
    allowExitOnIdle: true,
  });
  // An idle connection broke. The pool has dropped it, and the next query opens another.
  return pool.on('error', () => {});
}

async function identify(pool: Pool, options: DriverOptions): Promise<string> {
  const read = async () => pool.query<{ id: string; format: number }>('SELECT id, format FROM loopwright_store');
  // Reading first lets a role that may not create tables use ones made for it.
  const { rows } = await read().catch(async (error: { code?: string }) => {
    if (error.code === 'ERR_INVALID_URL') {
      throw new Error('The store URL is not valid. Percent-encode characters such as "/" and "#" in its password.');
    }
    if (error.code !== UNDEFINED_TABLE) throw error;
    if (options.create === false) throw new Error('There is no store in this database');
    await pool.query(CREATE);
    return read();
  });
  if (!rows[0]) throw new Error('The table loopwright_store has lost its row. Restore it from a backup.');
  checkFormat(rows[0].format);
  return rows[0].id;
}
