// Runs agents in this process, with no server and a clock that skips waits.
import { randomUUID } from 'node:crypto';
import { createHost } from '../activities/host';
import type { Agents, ContextOf, InputOf, OutputOf } from '../agents/agent';
import { buildCatalog } from '../agents/catalog';
import type { RunResult } from '../contract';
import { refuseUnknownOptions } from '../errors';
import type { Logger } from '../log';
import { budgetAsJson } from '../loop/budget';
import type { RunState } from '../loop/state';
import { resultOf } from '../loop/views';
import { memoryStore } from '../store/memory';
import type { TestRunOptions } from './options';
import { type CallMade, overTheWire, RunTree } from './run-tree';
import { Scenario } from './scenario';
import type { ScriptRequest } from './script';

export type TestResult<Output> = RunResult<Output> & {
  id: string;
  /** Of the run and its sub-agents, like `calls`. */
  events: RunTree['events'];
  calls: CallMade[];
  /** What the `script` option's model was sent, agent by agent. */
  requests: ScriptRequest[];
  /** Exceptions from tools and hooks, which a worker would only log. */
  errors: string[];
};

export interface TestRunner<A extends Agents> {
  run<Name extends keyof A & string>(
    agent: Name,
    input: InputOf<A[Name]>,
    options?: TestRunOptions<ContextOf<A[Name]>, A>,
  ): Promise<TestResult<OutputOf<A[Name]>>>;
}

export interface TestRunnerOptions {
  logger?: Logger;
  /** Really waits before retries and polls, as a live model or service needs. */
  realWaits?: boolean;
}

/** The run did not go as its script, decisions, faults or messages supposed. */
export class ScenarioError extends Error {
  override readonly name = 'ScenarioError';
  declare readonly problems: string[];
  declare readonly result: TestResult<unknown>;

  constructor(problems: string[], result: TestResult<unknown>) {
    const steps = result.trace.slice(-10).map((line) => `  ${line}`);
    const ending = result.status === 'failed' ? `failed: ${result.message}` : result.status;
    super([...problems, `The run ended ${ending}`, ...steps, ...result.errors].join('\n'));
    // Not enumerable, or a test framework would print the whole run.
    Object.defineProperties(this, { problems: { value: problems }, result: { value: result } });
  }
}

const REQUEST_OPTIONS = ['id', 'budget', 'context', 'after', 'onIncomplete'];
const SCENARIO_OPTIONS = ['script', 'decide', 'tools', 'faults', 'messages', 'onWaiting'];

/** The runs of one runner share a store, so they can follow up on each other. */
export function testRunner<A extends Agents>(agents: A, runnerOptions: TestRunnerOptions = {}): TestRunner<A> {
  refuseUnknownOptions('testRunner', runnerOptions, ['logger', 'realWaits']);
  const { logger, realWaits = false } = runnerOptions;
  const catalog = buildCatalog(agents);
  const shared = createHost({ agents: catalog, store: memoryStore(), namespace: 'test', log: tap([]), settings: {} });
  const runs = new Map<string, RunState>();
  return {
    async run(agent, input, options = {}) {
      refuseUnknownOptions('run', options, [...REQUEST_OPTIONS, ...SCENARIO_OPTIONS]);
      const { id = randomUUID(), budget, context, after, onIncomplete } = options;
      const scenario = new Scenario(catalog, options as TestRunOptions);
      const errors: string[] = [];
      const host = { ...(await shared), agents: scenario.agents, log: tap(errors, logger) };
      const tree = new RunTree({ host, scenario, runs, realWaits });
      const state = tree.start(id, { agent, input, budget: budgetAsJson(budget), context, after, onIncomplete });
      await tree.drive(state);

      const requests = [...new Set(scenario.models.values())].flatMap((model) => model.requests);
      const record = { id, events: tree.events, calls: await tree.calls(), requests, errors };
      const result = { ...(overTheWire(resultOf(state)) as RunResult<never>), ...record };
      const problems = scenario.problems();
      if (problems.length > 0) throw new ScenarioError(problems, result);
      return result;
    },
  };
}

/** Collects the exceptions that are logged, and passes every line on. */
function tap(errors: string[], logger?: Logger): Logger {
  const at = (level: keyof Logger) => (fields: object, message: string) => {
    if ('error' in fields) errors.push(`${message}: ${String(fields.error)}`);
    logger?.[level](fields, message);
  };
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}
