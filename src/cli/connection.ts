import { setTimeout as sleep } from 'node:timers/promises';
import type { LoopwrightClient } from '../client';
import { LoopwrightError } from '../errors';
import { shellWord } from './terminal';

export const CONNECTION_FLAGS = {
  address: { flag: '--address', value: 'host:port', about: "Temporal's address", variable: 'TEMPORAL_ADDRESS' },
  namespace: { flag: '--namespace', value: 'name', about: 'the namespace', variable: 'TEMPORAL_NAMESPACE' },
  taskQueue: { flag: '--task-queue', value: 'name', about: 'the task queue', variable: 'LOOPWRIGHT_TASK_QUEUE' },
  store: { flag: '--store', value: 'location', about: 'a folder or postgres:// URL', variable: 'LOOPWRIGHT_STORE' },
};

export type ConnectionFlags = Partial<Record<keyof typeof CONNECTION_FLAGS, string>>;

let repeatedFlags: string[] = [];

/** The flags stand in for their variables, so that every command and the agents file see the same settings. */
export function applyConnectionFlags(flags: ConnectionFlags): void {
  repeatedFlags = [];
  for (const [name, { flag, variable }] of Object.entries(CONNECTION_FLAGS)) {
    const value = flags[name as keyof ConnectionFlags];
    if (value === undefined) continue;
    // An unset shell variable must not quietly select the default.
    if (!value.trim()) throw new LoopwrightError('invalid_input', `${flag} is empty. Give a value, or leave it out.`);
    process.env[variable] = value;
    // A store's location may hold a password.
    if (name !== 'store') repeatedFlags.push(flag, value);
  }
}

/** A command to paste, which reaches the same server as this one. */
export function commandLine(name: string, ...args: string[]): string {
  // A run id must not be read as an option.
  const words = args.some((arg) => arg.startsWith('-'))
    ? [...repeatedFlags, '--', ...args]
    : [...args, ...repeatedFlags];
  return ['loopwright', name, ...words].map(shellWord).join(' ');
}

export async function withClient(use: (client: LoopwrightClient) => Promise<void>): Promise<void> {
  const { connect } = require('../client') as typeof import('../client');
  const client = await connect();
  try {
    await use(client);
  } finally {
    await client.close();
  }
}

/** A worker that has just started needs a moment to begin polling. */
const LOOKS = 8;

/** False only when Temporal has seen no worker on the queue for minutes, or saw them all shut down. */
export async function mayHaveWorker({ temporal }: LoopwrightClient, taskQueue: string): Promise<boolean> {
  const { latestPolls } = require('../client/executions') as typeof import('../client/executions');
  for (let look = 0; look < LOOKS; look++) {
    if ((await latestPolls(temporal, taskQueue))?.length !== 0) return true;
    await sleep(250);
  }
  return false;
}
