import { findTemporal, startDevServer } from '../../src/dev';

const KEPT = ['TEMPORAL_CLI_PATH', 'LOOPWRIGHT_REQUIRE_DATA'];

/** Starts one Temporal server for the whole test run, and keeps the developer's own services out of its reach. */
export default async function globalSetup() {
  for (const name of Object.keys(process.env)) {
    if (/^(OPENAI|TEMPORAL|LOOPWRIGHT)_/.test(name) && !KEPT.includes(name)) delete process.env[name];
  }
  process.env.TEMPORAL_CONFIG_FILE = `${__dirname}/no-profiles.toml`;
  process.env.TEMPORAL_CLI_PATH = await findTemporal();
  const server = await startDevServer();
  process.env.TEMPORAL_ADDRESS = server.address;
  process.env.LOOPWRIGHT_TEST_UI = server.uiUrl;
  Object.assign(globalThis, { temporalServer: server });
}
