import { type Command, InvalidArgumentError, Option } from 'commander';
import type { LoopwrightClient } from '../client';
import { toMs } from '../loop/budget';
import type { PruneReport } from '../store/prune';
import { withClient } from './connection';
import { print, printJson } from './output';
import { examples, jsonOption } from './program';
import { asLine } from './terminal';

interface Flags {
  olderThan?: number;
  run?: string[];
  dryRun?: boolean;
  json?: boolean;
}

export function addPruneCommand(program: Command): void {
  program
    .command('prune')
    .summary('delete old runs from the store')
    .description('Delete from the store the runs that Temporal no longer knows, but none that a kept run needs.')
    .option('--older-than <duration>', 'also delete runs that ended longer ago than this, such as 7d', parseAge)
    .addOption(new Option('--run <ids...>', 'delete only these runs, with their sub-agents').conflicts('olderThan'))
    .option('--dry-run', 'say what would be deleted')
    .addOption(jsonOption())
    .addHelpText('after', examples('prune --dry-run', 'prune --older-than 7d', 'prune --run ticket-42'))
    .action((flags: Flags) => withClient((client) => pruneAndReport(client, flags)));
}

async function pruneAndReport(client: LoopwrightClient, { olderThan, run, dryRun = false, json }: Flags) {
  const { prune } = require('../store/prune') as typeof import('../store/prune');
  const store = client.settings.openExistingStore();
  try {
    const report = await prune(client.temporal, store, { olderThanMs: olderThan, runs: run, dryRun });
    if (json) printJson({ dryRun, ...report });
    else print(describeReport(report, dryRun));
  } finally {
    await store.close();
  }
}

function parseAge(text: string): number {
  const age = toMs(text);
  if (age > 0 && age < Infinity) return age;
  throw new InvalidArgumentError('Give a duration with its unit, such as 12h or 30d.');
}

function describeReport({ deleted, held, kept, others }: PruneReport, dryRun: boolean): string {
  const verb = dryRun ? 'Would delete' : 'Deleted';
  const runs = (count: number): string => `${count} ${count === 1 ? 'run' : 'runs'}`;
  return [
    ...deleted.map((id) => `${verb} ${asLine(id)}`),
    ...held.map(({ run, by }) => `Kept ${asLine(run)}, which ${asLine(by)} builds on`),
    `${verb} ${runs(deleted.length)} and ${dryRun ? 'keep' : 'kept'} ${kept + held.length}.`,
    ...(others > 0 ? [`Left ${runs(others)} not known to belong to this namespace and server.`] : []),
  ].join('\n');
}
