// Everything that the storm strikes, all on loopback.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect } from 'loopwright/client';
import { startModelServer } from 'loopwright/testing';
import { startDevServer } from '../../src/dev';
import { startPostgres } from '../../test/support/postgres';
import type { Books } from './books';
import { Fleet, WORKERS } from './fleet';
import { modelScript } from './model';
import { Shop } from './shop';

export type Stage = Awaited<ReturnType<typeof setStage>>;
/** Registers a clean-up. They run latest first. */
type Defer = (cleanUp: () => unknown) => void;

export async function setStage(seed: string, books: Books, breakKeys: boolean, defer: Defer) {
  // The developer's own services stay out of reach.
  for (const name of Object.keys(process.env)) {
    if (/^(OPENAI|TEMPORAL|LOOPWRIGHT|OTEL)_/.test(name) && name !== 'TEMPORAL_CLI_PATH') delete process.env[name];
  }
  const folder = await mkdtemp(join(tmpdir(), 'loopwright-chaos-'));
  defer(() => rm(folder, { recursive: true, force: true }));
  process.env.TEMPORAL_CONFIG_FILE = join(folder, 'no-profiles.toml');

  const store = await startPostgres();
  defer(store.dispose);
  const temporal = await startTemporal(join(folder, 'temporal.db'));
  defer(temporal.stop);
  const model = await startModelServer(modelScript(seed, books), { record: false });
  defer(model.close);
  const shop = new Shop(seed, books);
  defer(() => shop.close());
  const env = {
    ...process.env,
    TEMPORAL_ADDRESS: temporal.address,
    LOOPWRIGHT_STORE: store.url,
    LOOPWRIGHT_LOG_LEVEL: 'silent',
    OPENAI_BASE_URL: model.url,
    SHOP_URL: await shop.open(),
    BREAK_KEYS: breakKeys ? '1' : '',
  };
  const fleet = new Fleet(env, (lastWords) => books.mishaps.push(`A worker died by itself: ${lastWords}`));
  defer(() => fleet.close());
  for (let count = 0; count < WORKERS; count++) await fleet.add();
  const client = await connect({ address: temporal.address });
  defer(() => client.close());
  return { store, temporal, model, shop, fleet, client };
}

async function startTemporal(dbFile: string) {
  let server = await startDevServer({ dbFile, ui: false });
  const { address } = server;
  return {
    address,
    stop: () => server.stop('SIGKILL'),
    async start() {
      server = await startDevServer({ dbFile, ui: false, port: Number(address.split(':')[1]) });
    },
  };
}
