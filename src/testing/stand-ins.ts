// The agents as one test run sees them: scripted models, stubbed tools and broken attempts in place of the real ones.
import type { Catalog, ReadyAgent } from '../agents/catalog';
import type { Tool } from '../agents/tool';
import type { Model } from '../models/model';
import type { Stub, TestRunOptions } from './options';
import type { Script } from './script';
import { type ScriptedModel, scriptedModel } from './scripted-model';

const mapAgents = (agents: Catalog, change: (agent: ReadyAgent) => ReadyAgent): Catalog =>
  new Map([...agents].map(([name, agent]) => [name, change(agent)]));

export const isOneScript = (script: NonNullable<TestRunOptions['script']>): script is Script =>
  typeof script === 'function' || Array.isArray(script);

/** The model of each agent. One without a script has an empty one, so that no request reaches a provider. */
export function modelsFor(agents: Catalog, script: TestRunOptions['script']): Map<string, ScriptedModel> {
  if (!script) return new Map();
  const shared = isOneScript(script) ? scriptedModel(script) : undefined;
  const own = (name: string) => scriptedModel((script as Record<string, Script | undefined>)[name] ?? []);
  return new Map([...agents.keys()].map((name) => [name, shared ?? own(name)]));
}

export const withStandIns = (
  agents: Catalog,
  models: ReadonlyMap<string, Model>,
  { tools = {}, onWaiting }: TestRunOptions,
): Catalog =>
  mapAgents(agents, (original) => {
    const scripted = models.get(original.name);
    const agent = scripted ? withScript(original, scripted) : original;
    const definition = onWaiting ? { ...agent.definition, onWaiting } : agent.definition;
    return {
      ...withTools(agent, new Map(Object.entries(tools).map(([name, stub]) => [name, partsOf(stub)]))),
      definition,
    };
  });

/** A stub's write was never made, so the real `reconcile` has nothing to look up. */
const partsOf = (stub: Stub) =>
  ({ reconcile: () => 'unknown', ...(typeof stub === 'function' ? { run: stub } : stub) }) as Partial<Tool>;

/** Prices and windows stay those of the real models, so that budgets and compaction act as they would. */
function withScript(agent: ReadyAgent, scripted: Model): ReadyAgent {
  const play = ({ price = scripted.price, contextWindow, maxReplyTokens }: Model): Model => ({
    ...scripted,
    price,
    contextWindow,
    maxReplyTokens,
  });
  const { model, escalateTo, verify } = agent.definition;
  const definition = {
    ...agent.definition,
    model: play(model),
    escalateTo: escalateTo && play(escalateTo),
    verify: typeof verify === 'object' ? { ...verify, model: verify.model && play(verify.model) } : verify,
  };
  return { ...agent, definition, fallbacks: agent.fallbacks.map(play) };
}

function withTools(agent: ReadyAgent, changes: ReadonlyMap<string, Partial<Tool>>): ReadyAgent {
  const tools = new Map(agent.tools);
  for (const [name, change] of changes) {
    const tool = tools.get(name);
    if (tool?.definition) tools.set(name, { ...tool, definition: { ...tool.definition, ...change } });
  }
  return { ...agent, tools };
}

const fail = () => Promise.reject(new Error('An injected fault'));
const hang = () => new Promise<never>(() => undefined);

/** The fault goes through the real activity, so the model and the log are told what they would be told. */
export function withBrokenTool(agents: Catalog, tool: string, fault: 'throw' | 'timeout'): Catalog {
  const change = fault === 'throw' ? { run: fail, reconcile: fail } : { run: hang, reconcile: hang, timeout: 1 };
  return mapAgents(agents, (agent) => withTools(agent, new Map([[tool, change]])));
}

/** The tools that have code of their own: no built-ins and no sub-agents. */
export const ownToolNames = (agents: Catalog): string[] => [
  ...new Set(
    [...agents.values()].flatMap(({ tools }) =>
      [...tools.values()].flatMap((tool) => (tool.definition ? tool.name : [])),
    ),
  ),
];
