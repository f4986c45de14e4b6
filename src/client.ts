// For services that start and steer runs. It loads no worker, tool or model code.
import { Client, Connection } from '@temporalio/client';
import type { Agents } from './agents/agent';
import { LoopwrightClient } from './client/client';
import { unreachable } from './client/failures';
import { refuseUnknownOptions } from './errors';
import { loadSettings, SETTINGS_OPTIONS, type SettingsOptions } from './settings';

export type { Artifact, ArtifactOptions } from './client/artifacts';
export type { LoopwrightClient, PendingOnRun, StartOptions } from './client/client';
export type { EventOptions, StreamedEvent, StreamedText } from './client/events';
export type { AgentStats, ListOptions, RunList, RunSummary, StatsOptions } from './client/listing';
export type { Queued, RunHandle, Waiting } from './client/run';
export type * from './contract';
export { type ErrorCode, LoopwrightError } from './errors';
export type { Figures, ListedStatus } from './stats';

export interface ConnectOptions extends SettingsOptions {
  /** A Temporal client of your own, in place of a new connection. */
  client?: Client;
}

const CONNECT_TIMEOUT_MS = 3000;

/** Give it the type of your agents, as in `connect<typeof agents>()`, to have inputs and outputs typed. */
export async function connect<A extends Agents = Agents>(options: ConnectOptions = {}): Promise<LoopwrightClient<A>> {
  refuseUnknownOptions('connect', options, ['client', ...SETTINGS_OPTIONS]);
  const { client, ...rest } = options;
  const settings = loadSettings(rest);
  if (client) return new LoopwrightClient(client, settings);
  const connection = await Connection.connect({ connectTimeout: CONNECT_TIMEOUT_MS, ...settings.connection }).catch(
    (error: unknown) => {
      throw unreachable(settings.address, error);
    },
  );
  const { namespace, dataConverter } = settings;
  return new LoopwrightClient(new Client({ connection, namespace, dataConverter }), settings, { ownsConnection: true });
}
