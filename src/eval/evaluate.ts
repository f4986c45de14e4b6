// Runs cases through the test runner, with stand-ins for everything that writes.
import type { Agent, Agents } from '../agents/agent';
import type { Catalog } from '../agents/catalog';
import { type Tool, ToolError } from '../agents/tool';
import { FORMAT } from '../contract';
import { type CountedRun, type Figures, figuresOf } from '../stats';
import type { Stub, TestRunOptions } from '../testing/options';
import { ScenarioError, testRunner } from '../testing/run';
import { aside, call, fault, type Script } from '../testing/script';
import { missesOf } from './judge';
import type { Case } from './schema';

export interface RunReport extends Partial<CountedRun> {
  /** Empty when the run passed. */
  misses: string[];
  output?: unknown;
  trace: string[];
  /** Exceptions from tools and hooks. */
  errors: string[];
}

export interface CaseReport {
  name: string;
  agent: string;
  /** The name of the agent's model, which a scripted case says nothing of. */
  model: string;
  scripted: boolean;
  passed: boolean;
  passes: number;
  /** The share of runs that had to pass. */
  passRate: number;
  figures: Figures;
  runs: RunReport[];
}

export interface Report {
  format: number;
  passed: boolean;
  cases: CaseReport[];
  figures: Figures;
}

export interface EvalOptions {
  concurrency: number;
  onProgress?: (done: number, total: number) => void;
}

export async function evaluate(agents: Agents, catalog: Catalog, cases: Case[], options: EvalOptions): Promise<Report> {
  const jobs = cases.flatMap((given) => Array.from({ length: given.repeat }, () => given));
  const queue = jobs.entries();
  const runs: RunReport[] = [];
  let done = 0;
  options.onProgress?.(done, jobs.length);
  async function work() {
    for (const [index, given] of queue) {
      runs[index] = await runCase(agents, given, isScripted(catalog, given));
      options.onProgress?.(++done, jobs.length);
    }
  }
  await Promise.all(Array.from({ length: Math.min(options.concurrency, jobs.length) }, work));

  let taken = 0;
  const reports = cases.map((given) => reportOn(catalog, given, runs.slice(taken, (taken += given.repeat))));
  return {
    format: FORMAT,
    passed: reports.every(({ passed }) => passed),
    cases: reports,
    figures: figuresOfRuns(runs),
  };
}

const isScripted = (catalog: Catalog, { script, agent }: Case): boolean =>
  script !== undefined || catalog.get(agent)?.definition.model.provider === 'scripted';

/** A run with no status was given up, as when its scripted decision was refused. */
const figuresOfRuns = (runs: RunReport[]): Figures => figuresOf(runs.map((run) => ({ status: 'terminated', ...run })));

function reportOn(catalog: Catalog, given: Case, runs: RunReport[]): CaseReport {
  const { name, agent, passRate } = given;
  const passes = runs.filter(({ misses }) => misses.length === 0).length;
  const passed = passes / runs.length >= passRate;
  return {
    name,
    agent,
    model: catalog.get(agent)?.definition.model.name ?? '',
    scripted: isScripted(catalog, given),
    passed,
    passes,
    passRate,
    figures: figuresOfRuns(runs),
    runs,
  };
}

async function runCase(agents: Agents, given: Case, scripted: boolean): Promise<RunReport> {
  // A runner keeps its runs for follow-ups, so each run gets its own.
  const runner = testRunner(withoutWrites(agents, given), { realWaits: !scripted });
  const { result, problems } = await runner.run(given.agent, given.input, runOptionsFor(given)).then(
    (ended) => ({ result: ended, problems: [] }),
    (error: Error) => (error instanceof ScenarioError ? error : { result: undefined, problems: [error.message] }),
  );
  if (!result) return { misses: problems, trace: [], errors: [] };
  const { status, usage, totals, trace, errors } = result;
  const ending = status === 'ok' ? { output: result.output } : { reason: result.reason };
  const misses = [...problems, ...missesOf(given.expect, result)];
  return { misses, status, ...ending, usage, asks: totals.asks, trace, errors };
}

function runOptionsFor(given: Case): TestRunOptions {
  const { context, budget, onIncomplete, decide, faults, messages } = given;
  return {
    ...({ context, budget, onIncomplete, decide, faults, messages } as TestRunOptions),
    script: given.script && scriptOf(given.script),
    tools: stubsFor(given),
    onWaiting: given.onWaiting === 'real' ? undefined : () => undefined,
  };
}

/** Every write that the case does not call real answers "Done.". Its `view` goes too, as that expects real output. */
function withoutWrites(agents: Agents, { tools: given = {} }: Case): Agents {
  const disarm = (name: string, tool: Tool): Tool =>
    tool.effect !== 'write' || given[name] === 'real'
      ? tool
      : {
          ...tool,
          run: () => undefined,
          reconcile: tool.reconcile && (() => 'unknown'),
          view: given[name] && tool.view,
        };
  return mapValues(agents as Record<string, Agent>, (_, agent) => ({
    ...agent,
    tools: mapValues((agent.tools ?? {}) as Record<string, Tool>, disarm),
  }));
}

const mapValues = <From, To>(record: Record<string, From>, change: (name: string, value: From) => To) =>
  Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(name, value)]));

function stubsFor({ tools = {} }: Case): Record<string, Stub> {
  const stubs = Object.entries(tools).flatMap(([name, given]): [string, Stub][] => {
    if (typeof given !== 'object') return [];
    const run = () => (given.error ? Promise.reject(new ToolError(given.error)) : structuredClone(given.returns));
    return [[name, { run, reconcile: () => given.reconcile ?? 'unknown' }]];
  });
  return Object.fromEntries(stubs);
}

function scriptOf(turns: NonNullable<Case['script']>): Script {
  const words = (said: unknown) => (typeof said === 'string' ? said : JSON.stringify(said));
  const made = (turn: { call?: string; input?: unknown }) => call(turn.call ?? '', words(turn.input ?? {}));
  return turns.map((turn) => {
    if (turn.call) return made(turn);
    if (turn.fault) return fault(turn.fault);
    return turn.calls?.map(made) ?? ('aside' in turn ? aside(words(turn.aside)) : words(turn.answer));
  });
}
