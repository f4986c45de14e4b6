// Tokens, cost and recall against sending the whole transcript, and what the progress rule makes of real runs.
import { existsSync } from 'node:fs';
import { DEFAULT_COMPACTION } from '../../src/loop/context';
import { oneLine } from '../../src/text';
import { measureCodebase } from './codebase';
import { readRecordings } from './recordings';
import { replay, type Replay } from './replay';
import { percentages } from './score';

export interface Check {
  name: string;
  target: string;
  measured: string;
  met: boolean;
}

/** The least savings and recall, in percent, for the runs longer than `over` tokens. */
const BANDS = [
  { name: 'over 50,000 tokens', over: 50_000, tokens: 85, cost: 80, recall: 95 },
  { name: '10,000 to 50,000 tokens', over: 10_000, tokens: 50, cost: 30, recall: 99 },
  { name: 'under 10,000 tokens', over: 0, tokens: -8, cost: -8, recall: 100 },
];
const SWEEP = [1, 2, 3, 5, 8];

export async function benchTokens({ folder }: { folder: string }): Promise<{ report: string; checks: Check[] }> {
  const { recordings, unreadable } = existsSync(folder) ? readRecordings(folder) : { recordings: [], unreadable: [] };
  const sweep = new Map<number, Replay[]>(SWEEP.map((keepSteps) => [keepSteps, []]));
  const broken: string[] = [];
  for (const recording of recordings) {
    try {
      const replays = await Promise.all(SWEEP.map((keepSteps) => replay(recording, { keepSteps })));
      for (const [at, done] of replays.entries()) sweep.get(SWEEP[at] ?? 0)?.push(done);
    } catch (error) {
      broken.push(`${recording.name}: ${(error as Error).message}`);
    }
  }
  const replays = sweep.get(DEFAULT_COMPACTION.keepSteps) ?? [];
  const codebase = await measureCodebase();
  const met = replays.length > 0 && broken.length === 0;
  const replayed = {
    name: 'Recorded runs replayed',
    target: 'all, and at least one',
    measured: `${replays.length} of ${recordings.length}`,
    met,
  };
  const sections = [
    '## Tokens',
    describeCodebase(codebase),
    ...(replays.length > 0
      ? [bandTable(replays), '### Steps kept', sweepTable(sweep), '### Each run', runTable(replays)]
      : []),
    ...(recordings.length === 0 ? [`There are no recorded runs in ${code(folder)}.`] : []),
    ...[...unreadable, ...broken].map((problem) => `Left out: ${code(problem)}`),
  ];
  return { report: sections.join('\n\n'), checks: [...codebaseChecks(codebase), replayed, ...replayChecks(replays)] };
}

/** The bands that have runs, with their figures. */
const inBands = (replays: Replay[]) =>
  BANDS.flatMap((band) => {
    const runs = replays.filter(({ length }) => BANDS.find(({ over }) => length > over) === band);
    return runs.length > 0 ? { band, runs, measured: percentages(runs.map(({ score }) => score)) } : [];
  });

const percent = (value: number): string => `${value.toFixed(1)}%`;
const change = (saved: number): string => `${percent(Math.abs(saved))} ${saved < 0 ? 'more' : 'less'}`;

const saving = (name: string, least: number, saved: number): Check => ({
  name,
  target: least < 0 ? `at most ${-least}% more` : `at least ${least}% less`,
  measured: change(saved),
  met: saved >= least,
});

const recall = (name: string, least: number, share: number): Check => ({
  name: `${name}: recall`,
  target: `at least ${least}%`,
  measured: percent(share),
  met: share >= least,
});

export function replayChecks(replays: Replay[]): Check[] {
  const healthy = replays.filter(({ success }) => success !== false);
  const stopped = healthy.filter(({ stoppedAt }) => stoppedAt.length > 0).length;
  const warned = healthy.filter(({ warnedAt }) => warnedAt.length > 0).length;
  const measured = `${stopped} of ${healthy.length} stopped, ${warned} warned`;
  return [
    ...inBands(replays).flatMap(({ band, measured: got }) => [
      saving(`Runs of ${band.name}: input tokens`, band.tokens, got.tokens),
      saving(`Runs of ${band.name}: cost with caching`, band.cost, got.cost),
      recall(`Runs of ${band.name}`, band.recall, got.recall),
    ]),
    ...(healthy.length > 0 ? [{ name: 'Healthy runs', target: 'none stopped', measured, met: stopped === 0 }] : []),
  ];
}

type Codebase = Awaited<ReturnType<typeof measureCodebase>>;

export const codebaseChecks = ({ last, run }: Codebase): Check[] => [
  saving('Codebase example: last request', 80, last.saved),
  recall('Codebase example', 100, run.recall),
];

const describeCodebase = ({ last, run }: Codebase): string =>
  `The codebase example's last request has ${last.sent} tokens in place of ${last.whole}, ${change(last.saved)}. ` +
  `The whole run sends ${change(run.tokens)} and costs ${change(run.cost)} with caching; recall is ${percent(run.recall)}.`;

const FIGURES = ['Input tokens', 'Cost with caching', 'Recall', 'Recall of all words'];

const figures = ({ tokens, cost, recall: names, words }: ReturnType<typeof percentages>): string[] => [
  change(tokens),
  change(cost),
  percent(names),
  percent(words),
];

const bandTable = (replays: Replay[]): string =>
  table(
    ['Length', 'Runs', ...FIGURES],
    inBands(replays).map(({ band, runs, measured }) => [band.name, runs.length, ...figures(measured)]),
  );

function sweepTable(sweep: Map<number, Replay[]>): string {
  const rows = [...sweep].flatMap(([keepSteps, replays]) =>
    inBands(replays).map(({ band, measured }) => ({ band, cells: [band.name, keepSteps, ...figures(measured)] })),
  );
  return table(
    ['Length', 'Steps kept', ...FIGURES],
    rows.toSorted((a, b) => b.band.over - a.band.over).map(({ cells }) => cells),
  );
}

const runTable = (replays: Replay[]): string =>
  table(
    ['Run', 'Task', 'Tokens', 'Steps', 'Summaries', ...FIGURES, 'Warned at', 'Stopped at'],
    replays.map(({ name, success, length, steps, summaries, score, warnedAt, stoppedAt }) => [
      code(name),
      success === undefined ? '' : success ? 'solved' : 'failed',
      length,
      steps,
      summaries,
      ...figures(percentages([score])),
      warnedAt.join(', '),
      stoppedAt.join(', '),
    ]),
  );

/** File names and parse errors stay text in Markdown. */
const code = (text: string): string => `\`${oneLine(text, 400).replace(/[`|]/g, ' ')}\``;

const table = (header: string[], rows: (string | number)[][]): string =>
  [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
