import { Console } from 'node:console';
import type { Command } from 'commander';
import { LoopwrightError } from '../errors';
import type { CaseReport, Report } from '../eval/evaluate';
import type { Case } from '../eval/schema';
import type { Figures } from '../stats';
import { compact, counted, dollars, tokensOf } from './amounts';
import { exit, EXIT, print, printJson, whenPipeCloses } from './output';
import { examples, jsonOption } from './program';
import type { Cell } from './table';
import { asLine, paint } from './terminal';
import { wholeNumber } from './values';

interface Flags {
  repeat?: number;
  concurrency: number;
  only?: string;
  live?: true;
  json?: true;
}

export function addEvalCommand(program: Command): void {
  program
    .command('eval')
    .description('run agents against a file of cases, with no server and no real writes; exits with 1 on a miss')
    .argument('<agents-file>', 'a TypeScript or JavaScript file that exports `agents`')
    .argument('<cases-file>', 'YAML or JSON')
    .option('--repeat <n>', 'run every case so many times', wholeNumber(1))
    .option('--concurrency <n>', 'how many runs at once', wholeNumber(1), 4)
    .option('--only <text>', 'run the cases whose names contain the text')
    .option('--live', "ignore the cases' scripts and ask the agents' models")
    .addOption(jsonOption('print the report, with every run, as JSON'))
    .addHelpText('after', examples('eval agents.ts cases.yaml', 'eval agents.ts cases.yaml --live --repeat 10 --json'))
    .action(runEval);
}

async function runEval(agentsFile: string, casesFile: string, flags: Flags): Promise<void> {
  const { loadAgents } = require('./agents-file') as typeof import('./agents-file');
  const { buildCatalog } = require('../agents/catalog') as typeof import('../agents/catalog');
  const { readCases } = require('../eval/cases') as typeof import('../eval/cases');
  const { evaluate } = require('../eval/evaluate') as typeof import('../eval/evaluate');
  // What tools print must not end up inside the report.
  Object.assign(console, new Console(process.stderr));
  const agents = await loadAgents(agentsFile);
  const catalog = buildCatalog(agents);
  const cases = choose(readCases(casesFile, catalog), flags);
  const onProgress = process.stderr.isTTY ? drawProgress : undefined;
  const report = await evaluate(agents, catalog, cases, { concurrency: flags.concurrency, onProgress });

  const code = report.passed ? EXIT.ok : EXIT.error;
  whenPipeCloses(() => process.exit(code));
  if (flags.json) printJson(report);
  else print(describe(report));
  exit(code);
}

function choose(cases: Case[], { only = '', repeat = 0, live }: Flags): Case[] {
  const { MAX_REPEAT } = require('../eval/schema') as typeof import('../eval/schema');
  if (repeat > MAX_REPEAT) throw new LoopwrightError('invalid_input', `--repeat may be up to ${MAX_REPEAT}.`);
  const chosen = cases.filter(({ name }) => name.toLowerCase().includes(only.toLowerCase()));
  if (chosen.length === 0)
    throw new LoopwrightError('invalid_input', `No case has "${only}" in its name. Check --only.`);
  return chosen.map((given) => ({ ...given, repeat: repeat || given.repeat, script: live ? undefined : given.script }));
}

const BAR_WIDTH = 24;

function drawProgress(done: number, total: number): void {
  const bar = '█'.repeat(Math.floor((BAR_WIDTH * done) / total)).padEnd(BAR_WIDTH, '░');
  process.stderr.write(`\r\x1b[K${done < total ? `${bar} ${done}/${counted(total, 'run')}` : ''}`);
}

const HEAD = ['', 'CASE', 'MODEL', 'PASSED', 'SUCCESS', 'FIRST PASS', 'AFTER RETRY', 'ASKS', 'TOKENS', 'COST'];

function describe({ cases, figures }: Report): string {
  const { table } = require('./table') as typeof import('./table');
  const rows = cases.map(({ name, model, scripted, passed, passes, figures: own }): Cell[] => [
    passed ? { text: 'pass', tone: 'green' } : { text: 'MISS', tone: 'red' },
    name,
    scripted ? 'scripted' : model,
    ...figureCells(passes, own),
  ]);
  const passes = cases.reduce((sum, one) => sum + one.passes, 0);
  const passed = cases.filter((one) => one.passed).length;
  const scripted = cases.filter((one) => one.scripted).length;
  const caveat = scripted > 0 ? ` ${scripted} ran on a script, which says nothing of a real model.` : '';
  return [
    table(HEAD, [...rows, ['', 'all', '', ...figureCells(passes, figures)]]),
    ...cases.flatMap(describeMisses),
    `${passed} of ${counted(cases.length, 'case')} passed.${caveat}`,
  ].join('\n\n');
}

function figureCells(passes: number, figures: Figures): Cell[] {
  const { success = 0, firstPass = 0, afterRetry = 0 } = figures.rates ?? {};
  const shares = [success, firstPass, afterRetry].map((share) => `${Math.round(share * 100)}%`);
  return [`${passes}/${figures.runs}`, ...shares, figures.asks, compact(tokensOf(figures)), dollars(figures.usd)];
}

const SHOWN = { misses: 8, steps: 8 };

/** Each different miss once, and the steps of the first run that missed. */
function describeMisses({ name, passed, runs }: CaseReport): string[] {
  const first = runs.find((run) => run.misses.length > 0);
  if (!first) return [];
  const counts = new Map<string, number>();
  for (const miss of runs.flatMap((run) => run.misses)) counts.set(miss, (counts.get(miss) ?? 0) + 1);
  const misses = [...counts].map(([miss, count]) => `  ${asLine(miss)}${count > 1 ? ` (${count} runs)` : ''}`);
  const story = [
    ...first.trace.slice(-SHOWN.steps),
    ...new Set(first.errors.map((error) => error.split('\n')[0] ?? '')),
  ];
  const lines = [
    paint(passed ? 'yellow' : 'red', asLine(name)) + (passed ? ' (within its pass rate)' : ''),
    ...misses.slice(0, SHOWN.misses),
    ...(misses.length > SHOWN.misses ? [`  and ${misses.length - SHOWN.misses} more; --json has them all`] : []),
    ...story.map((line) => paint('dim', `    ${asLine(line)}`)),
  ];
  return [lines.join('\n')];
}
