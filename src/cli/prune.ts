import { type Command, InvalidArgumentError, Option } from 'commander';
import { toMs } from '../loop/budget';
import type { PruneReport } from '../store/prune';
import { oneLine } from '../text';

interface Flags {
  olderThan?: number;
  run?: string[];
  dryRun?: boolean;
  json?: boolean;
}

export function addPruneCommand(program: Command): void {
  program
    .command('prune')
    .description('delete from the store the runs that Temporal no longer knows')
    .option('--older-than <duration>', 'also delete runs that ended longer ago than this, such as 7d', parseAge)
    .addOption(new Option('--run <ids...>', 'delete only these runs, with their sub-agents').conflicts('olderThan'))
    .option('--dry-run', 'say what would be deleted')
    .option('--json', 'print JSON')
    .action(async ({ olderThan, run, dryRun, json }: Flags) => {
      const { connect } = require('../client') as typeof import('../client');
      const { prune } = require('../store/prune') as typeof import('../store/prune');
      const client = await connect();
      const store = client.settings.openStore();
      try {
        const report = await prune(client.temporal, store, { olderThanMs: olderThan, runs: run, dryRun });
        console.log(json ? JSON.stringify({ dryRun: dryRun ?? false, ...report }) : describeReport(report, dryRun));
      } finally {
        await Promise.all([client.close(), store.close()]);
      }
    });
}

function parseAge(text: string): number {
  const age = toMs(text);
  if (age > 0 && age < Infinity) return age;
  throw new InvalidArgumentError('Give a duration with its unit, such as 12h or 30d.');
}

function describeReport({ deleted, held, kept, others }: PruneReport, dryRun = false): string {
  const verb = dryRun ? 'Would delete' : 'Deleted';
  const runs = (count: number): string => `${count} ${count === 1 ? 'run' : 'runs'}`;
  return [
    ...deleted.map((id) => `${verb} ${oneLine(id, 1000)}`),
    ...held.map(({ run, by }) => `Kept ${oneLine(run, 1000)}, which ${oneLine(by, 1000)} builds on`),
    `${verb} ${runs(deleted.length)} and ${dryRun ? 'keep' : 'kept'} ${kept + held.length}.`,
    ...(others > 0 ? [`Left ${runs(others)} not known to belong to this namespace and server.`] : []),
  ].join('\n');
}
