// What a test has arranged to happen to one run, and whether all of it did.
import type { Catalog } from '../agents/catalog';
import type { PendingRequest, UserMessage } from '../contract';
import { LoopwrightError } from '../errors';
import { problemWithText } from '../loop/inbound';
import { ATTEMPT_FAULTS, type AttemptFault, MODEL, type ScriptedDecision, type TestRunOptions } from './options';
import type { ScriptedModel } from './scripted-model';
import { isOneScript, modelsFor, ownToolNames, withStandIns } from './stand-ins';

export class Scenario {
  readonly agents: Catalog;
  readonly models: ReadonlyMap<string, ScriptedModel>;
  readonly #decide: TestRunOptions['decide'];
  readonly #decisions: ScriptedDecision[];
  readonly #faults: Map<string, AttemptFault[]>;
  #messages: NonNullable<TestRunOptions['messages']>;

  constructor(agents: Catalog, options: TestRunOptions) {
    checkOptions(agents, options);
    const { script, decide, faults = {}, messages = [] } = options;
    this.models = modelsFor(agents, script);
    this.agents = withStandIns(agents, this.models, options);
    this.#decide = decide;
    this.#decisions = typeof decide === 'object' ? [...decide] : [];
    this.#faults = new Map(Object.entries(faults).map(([name, list]) => [name, [list].flat()]));
    this.#messages = messages;
  }

  async decisionOn(request: PendingRequest): Promise<Exclude<ScriptedDecision, string> | undefined> {
    const decide = this.#decide;
    // Approving every stop as well would never let the run end.
    const always = typeof decide === 'string' && request.kind === 'tool' ? decide : undefined;
    const word = typeof decide === 'function' ? await decide(request) : (always ?? this.#decisions.shift());
    const scripted = typeof word === 'string' ? { decision: word } : word;
    if (scripted) requireOneOf('A decision', scripted.decision, DECISIONS);
    return scripted;
  }

  nextFault(of: string): AttemptFault {
    return this.#faults.get(of)?.shift() ?? 'none';
  }

  messagesDuring(step: number): UserMessage[] {
    const due = this.#messages.filter(({ duringStep }) => duringStep <= step);
    this.#messages = this.#messages.filter(({ duringStep }) => duringStep > step);
    return due;
  }

  /** A test whose arrangements went unused did not test what it says. */
  problems(): string[] {
    const scripts = new Map([...this.models].map(([name, model]) => [model, name]));
    return [
      ...[...scripts].flatMap(([model, name]) => problemOf(model, scripts.size > 1 ? `${name}: ` : '')),
      ...(this.#decisions.length > 0 ? [`${this.#decisions.length} decision(s) found no request to decide.`] : []),
      ...[...this.#faults].flatMap(([name, left]) =>
        left.length > 0 ? `${name} had no attempt for the fault(s) ${left.join(', ')}.` : [],
      ),
      ...this.#messages.map(({ duringStep }) => `The run never reached step ${duringStep}, which has a message.`),
    ];
  }
}

function problemOf(model: ScriptedModel, prefix: string): string[] {
  try {
    model.assertDone();
    return [];
  } catch (error) {
    return [prefix + (error as Error).message];
  }
}

const DECISIONS = ['approve', 'reject'];

function requireOneOf(what: string, given: string, choices: readonly string[]): void {
  if (!choices.includes(given))
    throw new LoopwrightError('invalid_input', `${what} cannot be "${given}". Use one of: ${choices.join(', ')}.`);
}

/** A misspelt stub would leave the real tool in place. */
function checkOptions(agents: Catalog, { script, decide, tools = {}, faults = {}, messages = [] }: TestRunOptions) {
  const names = ownToolNames(agents);
  for (const [name, stub] of Object.entries(tools)) {
    requireOneOf('A stubbed tool', name, names);
    if (typeof stub !== 'function' && typeof stub?.run !== 'function')
      throw new LoopwrightError('invalid_input', `tools.${name} must be a function that returns the tool's result.`);
  }
  for (const [name, list] of Object.entries(faults)) {
    requireOneOf('A key of faults', name, [...names, MODEL]);
    const kinds = name === MODEL ? ['lost_before', 'lost_after', 'none'] : ATTEMPT_FAULTS;
    for (const fault of [list].flat()) requireOneOf(`A fault of ${name}`, fault, kinds);
  }
  for (const name of script && !isOneScript(script) ? Object.keys(script) : [])
    requireOneOf('A key of script', name, [...agents.keys()]);
  if (decide && typeof decide !== 'function' && !Array.isArray(decide))
    requireOneOf('decide, unless it is a list or a function,', String(decide), DECISIONS);
  for (const { duringStep, ...message } of messages) {
    const problem = duringStep >= 1 ? problemWithText(message) : 'duringStep must be a number from 1.';
    if (problem) throw new LoopwrightError('invalid_input', `messages: ${problem}`);
  }
}
