// npm run bench -- --help
import { spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { chart } from './chart';
import { CONTESTANTS } from './contestants';
import { Lab, type LabOptions } from './lab';
import { summariseProfiles } from './profile';
import { report } from './report';
import { FORMAT, merge, readResults, type Results } from './results';
import { buildStage, describeSetup, findNode, ROOT } from './setup';
import { SURFACES, timeSurface } from './surfaces';
import { checkTargets } from './targets';
import { compete } from './workload';
import { WORKLOADS } from './workloads';

interface Options extends Omit<LabOptions, 'profile'> {
  only?: string[];
  from?: string[];
  check?: boolean;
  profile?: boolean;
  trajectories: string;
  json?: string;
  chart?: string;
}

const GROUPS: Record<string, string[]> = { workloads: Object.keys(WORKLOADS), surfaces: Object.keys(SURFACES) };
const PARTS = [...Object.values(GROUPS).flat(), 'tokens'];

async function main(): Promise<void> {
  const options = parseOptions();
  const node = await findNode();
  if (node !== process.execPath) {
    const jiti = join(ROOT, 'node_modules/jiti/lib/jiti-cli.mjs');
    process.exit(spawnSync(node, [jiti, __filename, ...process.argv.slice(2)], { stdio: 'inherit' }).status ?? 1);
  }
  const saved = options.from?.map(readResults) ?? [];
  const results = saved.length && !options.only ? saved.reduce(merge) : await measure(options, saved);
  const checks = checkTargets(results);
  console.log(report(results, checks));
  if (options.json) save(options.json, `${JSON.stringify(results, null, 2)}\n`);
  if (options.chart) save(options.chart, chart(results));
  for (const { name, target, measured } of checks.filter(({ met }) => options.check && !met)) {
    console.error(`Missed: ${name}: wanted ${target}; ${measured}`);
    process.exitCode = 1;
  }
}

async function measure(options: Options, saved: Results[]): Promise<Results> {
  const chosen = options.only?.flatMap((name) => GROUPS[name] ?? name) ?? PARTS;
  const empty = {
    format: FORMAT,
    quick: !!options.quick,
    setups: [await describeSetup()],
    workloads: {},
    surfaces: {},
  };
  let results = [...saved, empty].reduce(merge);
  const profile = options.profile ? join(ROOT, '.loopwright/profiles', String(Date.now())) : undefined;
  if (profile) mkdirSync(profile, { recursive: true });
  buildStage();
  const lab = new Lab({ ...options, profile });
  try {
    for (const part of PARTS.filter((name) => chosen.includes(name))) {
      lab.topic = part;
      const began = Date.now();
      results = merge(results, { ...empty, ...(await measurePart(part, lab, options)) });
      // Saved as it goes, so that an interrupted benchmark keeps what it finished.
      if (options.json) save(options.json, JSON.stringify(results));
      console.error(`${part} took ${Math.round((Date.now() - began) / 1000)} s`);
    }
  } finally {
    await lab.close();
  }
  if (profile) console.error(summariseProfiles(profile));
  return results;
}

async function measurePart(part: string, lab: Lab, options: Options): Promise<Partial<Results>> {
  const [workload, surface] = [WORKLOADS[part], SURFACES[part]];
  if (workload) return { workloads: { [part]: await compete(workload, lab) } };
  if (surface) return { surfaces: { [part]: await timeSurface(surface, lab) } };
  const { benchTokens } = await import('./tokens/index.js');
  return { tokens: await benchTokens({ folder: options.trajectories }) };
}

function parseOptions(): Options {
  const groups = Object.entries(GROUPS).map(([group, parts]) => `${group}: ${parts.join(', ')}`);
  return new Command('npm run bench --')
    .description('Measures Loopwright beside Temporal’s own agent integrations, and prints Markdown.')
    .option('--only <names>', 'parts or groups of parts, with commas', namesAmong([...Object.keys(GROUPS), ...PARTS]))
    .option('--contestants <names>', Object.keys(CONTESTANTS).join(', '), namesAmong(Object.keys(CONTESTANTS)))
    .option('--rounds <count>', 'rounds of every part (default: 3, and fewer for the slow ones)', count)
    .option('--quick', 'tiny sizes, to check the benchmark itself')
    .option('--check', 'exit with 1, naming each target that was missed or not measured')
    .option('--trajectories <folder>', 'recorded runs, for tokens', join(ROOT, '../shared/data/trajectories'))
    .option('--profile', 'write and summarise CPU profiles of Loopwright’s workers, which slows them')
    .option('--json <file>', 'save the results')
    .option('--from <files...>', 'report saved results; with --only, add new ones to them')
    .option('--chart <file>', 'write an SVG chart')
    .addHelpText('after', `\nParts:\n  ${[...groups, 'tokens'].join('\n  ')}`)
    .parse()
    .opts<Options>();
}

const namesAmong = (known: string[]) => (list: string) => {
  const names = list.split(',').map((name) => name.trim());
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new InvalidArgumentError(`"${unknown}" is not one of: ${known.join(', ')}.`);
  return names;
};

function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above zero.');
  return Number(text);
}

function save(file: string, text: string): void {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
}

// Exiting runs the clean-up that a signal's default action would skip.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

main().then(
  () => process.stdout.write('', () => process.exit()),
  (error: Error) => {
    console.error(error.message);
    process.exit(1);
  },
);
