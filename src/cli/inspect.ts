import { type Command, Option } from 'commander';
import type { ArtifactOptions, ListOptions, LoopwrightClient, RunSummary, StatsOptions } from '../client';
import { RUN_STATUSES } from '../stats';
import { commandLine, withClient } from './connection';
import { note, print, printJson } from './output';
import { examples, jsonOption } from './program';
import { asText } from './terminal';
import { wholeNumber } from './values';
import { pendingTable, runReport, runsTable, statsReport } from './views';

type Flags<Options = object> = Options & { json?: boolean };

const LARGEST_LIST = 10_000;

export function addInspectCommands(program: Command): void {
  program
    .command('list')
    .description('list runs: open ones, then ended ones, latest first')
    .option('--agent <name>', "only this agent's runs")
    .addOption(new Option('--status <status>', 'only runs that stand so').choices(RUN_STATUSES))
    .option('-n, --limit <n>', 'how many', wholeNumber(1), 20)
    .option('--cursor <cursor>', 'go on from an earlier list')
    .option('--children', "also list sub-agents' runs")
    .addOption(jsonOption())
    .addHelpText('after', examples('list --agent support --status incomplete', 'list --limit 1000 --json'))
    .action((flags: Flags<ListOptions>) => withClient((client) => list(client, flags)));

  program
    .command('show')
    .description('show what a run has spent and done, and what it waits for')
    .argument('<run>', 'the run id')
    .addOption(jsonOption())
    .addHelpText('after', examples('show ticket-42', 'show ticket-42 --json'))
    .action((id: string, flags: Flags) => withClient((client) => show(client, id, flags)));

  program
    .command('pending')
    .description('list what waits for a person, oldest first')
    .addOption(jsonOption())
    .addHelpText('after', examples('pending', 'pending --json'))
    .action((flags: Flags) => withClient((client) => pending(client, flags)));

  program
    .command('artifact')
    .description("print a tool call's whole result")
    .argument('<run>', 'the run id')
    .argument('<id>', "the call's id, such as a3, or a3.a1 for a sub-agent's")
    .option('--offset <n>', 'begin at this character', wholeNumber(0))
    .option('--limit <n>', 'print this many characters', wholeNumber(1))
    .option('--search <text>', 'print the places where this text occurs')
    .addOption(new Option('--raw', 'print it exactly, terminal escapes included').conflicts('json'))
    .addOption(jsonOption())
    .addHelpText('after', examples('artifact ticket-42 a3 --search timeout', 'artifact ticket-42 a3 --raw > log.txt'))
    .action((run: string, id: string, flags: ArtifactFlags) =>
      withClient((client) => artifact(client, run, id, flags)),
    );

  program
    .command('stats')
    .description('show figures for each agent')
    .option('--since <time>', 'leave out runs that ended earlier, such as 24h, 7d or 2027-01-31')
    .option('--agent <name>', 'only this agent')
    .option('--children', 'also count sub-agents under their own names')
    .addOption(jsonOption())
    .addHelpText('after', examples('stats --since 24h', 'stats --agent support --json'))
    .action((flags: Flags<StatsOptions>) => withClient((client) => stats(client, flags)));
}

async function list(client: LoopwrightClient, { json, limit = 0, cursor, ...filter }: Flags<ListOptions>) {
  const runs: RunSummary[] = [];
  do {
    const page = await client.list({ ...filter, cursor, limit: Math.min(LARGEST_LIST, limit - runs.length) });
    runs.push(...page.runs);
    cursor = page.cursor;
  } while (cursor && runs.length < limit);
  if (json) return printJson({ runs, cursor });
  if (runs.length === 0) return note('No runs.');
  print(runsTable(runs));
  if (cursor) note('There may be more. Raise --limit to see them.');
}

async function show(client: LoopwrightClient, id: string, { json }: Flags) {
  const status = await client.run(id).status();
  if (json) printJson({ runId: id, ...status });
  else print(runReport(id, status));
  if (status.partial && status.ending?.status !== 'terminated')
    note(
      '\nNo worker answered, so this is only what the run last published. Start one with `loopwright worker <agents file>`.',
    );
}

async function pending(client: LoopwrightClient, { json }: Flags) {
  const requests = await client.pending();
  if (json) return printJson(requests);
  if (!requests[0]) return note('Nothing waits for a person.');
  print(pendingTable(requests));
  note(`\nFor the exact arguments and how to decide: ${commandLine('show', requests[0].runId)}`);
}

type ArtifactFlags = Flags<ArtifactOptions & { raw?: boolean }>;

async function artifact(client: LoopwrightClient, run: string, id: string, { json, raw, ...options }: ArtifactFlags) {
  const found = await client.run(run).artifact(id, options);
  if (json) return printJson(found);
  if (raw) process.stdout.write(found.text);
  else print(asText(found.text).replace(/\n$/, ''));
  if (found.matches?.length === 0) note('No match. The search is literal, and minds case.');
  else if (!found.text && found.size > 0) note(`Nothing is there: the artifact has ${found.size} characters.`);
  if (found.nextOffset !== undefined) note(`Of ${found.size} characters. For more, use --offset ${found.nextOffset}.`);
}

async function stats(client: LoopwrightClient, { json, ...options }: Flags<StatsOptions>) {
  const figures = await client.stats(options);
  if (json) printJson(figures);
  else if (figures.length === 0) note('No runs.');
  else print(statsReport(figures));
}
