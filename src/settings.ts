import type { DataConverter } from '@temporalio/common';
import { type ClientConnectConfig, loadClientConnectConfig } from '@temporalio/envconfig';
import { DEFAULT_TASK_QUEUE } from './contract';
import { encryptHistory } from './encryption/history';
import { keyring } from './encryption/keyring';
import { encryptStore } from './encryption/store';
import { LoopwrightError } from './errors';
import type { DriverOptions } from './store/driver';
import type { Store } from './store/store';

export const DEFAULT_ADDRESS = '127.0.0.1:7233';

/** What workers and clients have in common. An option wins over its environment variable. */
export interface SettingsOptions {
  /** Temporal's `host:port`. Default: `TEMPORAL_ADDRESS`, the Temporal profile, then `127.0.0.1:7233`. */
  address?: string;
  /** Default: `TEMPORAL_NAMESPACE`, the Temporal profile, then `default`. */
  namespace?: string;
  /** Default: `LOOPWRIGHT_TASK_QUEUE`, then `loopwright`. */
  taskQueue?: string;
  /** A folder, a `postgres://` URL or a driver. Default: `LOOPWRIGHT_STORE`, then `.loopwright/store`. */
  store?: string | Store;
  /** 32-byte keys in base64. The first encrypts and all decrypt. Default: `LOOPWRIGHT_ENCRYPTION_KEYS`. */
  encryptionKeys?: string | readonly string[];
  /** Your own Temporal data converter. Its codecs cover the store too. */
  dataConverter?: DataConverter;
}

export const SETTINGS_OPTIONS = [
  'address',
  'namespace',
  'taskQueue',
  'store',
  'encryptionKeys',
  'dataConverter',
] as const satisfies (keyof SettingsOptions)[];

type TemporalConnection = ClientConnectConfig['connectionOptions'];

export interface Settings {
  /** For `Connection.connect` and `NativeConnection.connect` alike. */
  connection: { address: string; apiKey?: string; tls?: TemporalConnection['tls']; metadata?: Record<string, string> };
  address: string;
  isLoopback: boolean;
  namespace: string;
  taskQueue: string;
  /** The user's own, with encryption added when there are keys. */
  dataConverter: DataConverter;
  storeIsExplicit: boolean;
  /** The store, behind the same codecs and keys as history. The caller closes it. */
  openStore(): Store;
  /** The same for readers: it never creates a store, and closing it leaves a driver of the user's open. */
  openExistingStore(): Store;
}

export function loadSettings(options: SettingsOptions = {}): Settings {
  const env = environment();
  const profile = loadProfile(env);
  const { apiKey, tls, metadata } = profile.connectionOptions;
  const address = options.address ?? profile.connectionOptions.address ?? DEFAULT_ADDRESS;
  const store = options.store ?? env.LOOPWRIGHT_STORE;
  const keys = keyring(options.encryptionKeys ?? process.env.LOOPWRIGHT_ENCRYPTION_KEYS);
  const own = options.dataConverter ?? {};
  return {
    connection: { address, apiKey, tls, metadata: metadata as Record<string, string> | undefined },
    address,
    isLoopback: /^(localhost|127(\.\d+){3}|\[::1\])?(:\d+)?$/i.test(address),
    namespace: options.namespace ?? profile.namespace ?? 'default',
    taskQueue: options.taskQueue ?? env.LOOPWRIGHT_TASK_QUEUE ?? DEFAULT_TASK_QUEUE,
    dataConverter: encryptHistory(own, keys),
    storeIsExplicit: store !== undefined,
    openStore: () => encryptStore(typeof store === 'object' ? store : openDriver(store), keys, own.payloadCodecs),
    openExistingStore: () =>
      typeof store === 'object'
        ? { ...encryptStore(store, keys, own.payloadCodecs), close: async () => {} }
        : encryptStore(openDriver(store, { create: false }), keys, own.payloadCodecs),
  };
}

/** Compose files and CI leave unset variables empty, and env files saved on Windows end them with a return. */
function environment(): Record<string, string> {
  const trimmed = Object.entries(process.env).map(([name, value = '']) => [name, value.trim()] as const);
  return Object.fromEntries(trimmed.filter(([, value]) => value !== ''));
}

function loadProfile(env: Record<string, string>): ClientConnectConfig {
  try {
    return loadClientConnectConfig({ overrideEnvVars: env });
  } catch (error) {
    // The later lines of a TOML error quote the file, which may hold an API key.
    const [reason] = (error as Error).message.split('\n');
    const file = env.TEMPORAL_CONFIG_FILE ?? 'temporal.toml';
    throw new LoopwrightError(
      'invalid_setup',
      `Cannot read Temporal's settings (${reason}). Check the TEMPORAL_* variables, ` +
        `and that ${file}, if it exists, has a [profile.<name>] table.`,
    );
  }
}

/** Most clients never touch the store, so the drivers load only here. */
function openDriver(location: string | undefined, options?: DriverOptions): Store {
  const { DEFAULT_STORE, openStore } = require('./store/open') as typeof import('./store/open');
  return openStore(location ?? DEFAULT_STORE, options);
}
