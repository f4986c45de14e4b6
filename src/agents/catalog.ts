// Turns definitions into what activities use, once, at start-up.
import { z } from 'zod';
import { LoopwrightError } from '../errors';
import { readBudget, toMs } from '../loop/budget';
import { type CompactionOptions, DEFAULT_COMPACTION, roughTokens } from '../loop/context';
import type { Limits } from '../loop/state';
import type { PlannedCall } from '../loop/tasks';
import type { JsonSchema, Model, ToolSpec } from '../models/model';
import { toJsonSchema } from '../models/schema';
import { isRecord } from '../text';
import type { Agent, Agents } from './agent';
import { type BuiltIn, builtIns } from './built-ins';
import { checkDefinition, refuseDefinition } from './check';
import { type Sensitive, sensitiveFields, sensitiveIn } from './sensitive';
import type { AgentTool, Tool } from './tool';

export type Catalog = ReadonlyMap<string, ReadyAgent>;

export interface ReadyAgent {
  name: string;
  definition: Agent;
  limits: Limits;
  compaction: Required<CompactionOptions>;
  fallbacks: Model[];
  tools: ReadonlyMap<string, ReadyTool>;
  specs: ToolSpec[];
  specTokens: number;
  sensitive: Sensitive;
  /** Providers want an object at the root, so any other output is asked for as `{ value }`. */
  output?: { json: JsonSchema; wrapped: boolean };
  /** A model of this agent, or of one below it, with no known price. */
  unpriced(): Model | undefined;
}

export interface ReadyTool {
  name: string;
  kind: Exclude<PlannedCall['kind'], 'invalid'> | 'repeat';
  input: z.ZodType;
  definition?: Tool;
  /** `wrapped`: the sub-agent's input is this tool's `task`. */
  delegate?: AgentTool & { wrapped: boolean };
  /** Stands for `name` in the call ledger, which a tree of agents shares, when another tool has that name too. */
  qualifiedName?: string;
  /** What the loop needs to know of every call. */
  traits: Partial<PlannedCall>;
  enums: ReadonlySet<unknown>;
  sensitive: ReadonlySet<string>;
}

export function buildCatalog(agents: Agents): Catalog {
  if (!isRecord(agents) || Object.keys(agents).length === 0) {
    throw new LoopwrightError(
      'invalid_definition',
      'agents must be an object of agents by name, such as { support: defineAgent(…) }.',
    );
  }
  for (const [name, agent] of Object.entries(agents)) checkDefinition(name, agent);
  const definitions = new Map(Object.entries(agents as Record<string, Agent>));
  const catalog = new Map([...definitions].map(([name, agent]) => [name, prepareAgent(name, agent, definitions)]));
  for (const { name, limits, unpriced } of catalog.values()) {
    const model = limits.usd !== undefined && limits.usd !== Infinity && unpriced();
    if (model) refuseDefinition(name, 'budget.usd', priceRemedy(model));
  }
  qualifyNamesakes([...catalog.values()]);
  return catalog;
}

/** A sub-agent's `send` that is described unlike another agent's is another tool, and no repeat of it. */
function qualifyNamesakes(agents: ReadyAgent[]): void {
  const delegates = new Set(agents.flatMap(({ tools }) => [...tools.values()].map((tool) => tool.delegate?.agent)));
  for (const agent of agents.filter(({ name }) => delegates.has(name))) {
    for (const tool of agent.tools.values()) {
      const namesakes = agents.flatMap(({ tools }) => tools.get(tool.name)?.definition ?? []);
      const differs = namesakes.some(({ description }) => description !== tool.definition?.description);
      if (differs) tool.qualifiedName = `${agent.name}/${tool.name}`;
    }
  }
}

export const priceRemedy = (model: Model): string =>
  `cannot be held, as the price of "${model.name}" is unknown. Give the model a price, or limit tokens instead.`;

function prepareAgent(name: string, definition: Agent, all: ReadonlyMap<string, Agent>): ReadyAgent {
  const own = Object.entries((definition.tools ?? {}) as Record<string, Tool | AgentTool>).map(([toolName, tool]) => {
    if (toolName in builtIns())
      refuseDefinition(name, `tools.${toolName}`, 'is the name of a built-in tool. Choose another.');
    return tool.kind === 'tool' ? prepareTool(name, toolName, tool) : prepareDelegate(name, toolName, tool, all);
  });
  const tools = [
    ...own,
    ...offeredBuiltIns(
      definition,
      own.map(({ tool }) => tool),
    ),
  ];
  const specs = tools.map(({ spec }) => spec);
  return {
    name,
    definition,
    limits: readBudget(definition.budget) as Limits,
    compaction: { ...DEFAULT_COMPACTION, ...withoutUndefined(definition.compaction) },
    fallbacks: [definition.fallback ?? []].flat(),
    tools: new Map(tools.map(({ tool }) => [tool.name, tool])),
    specs,
    sensitive: sensitiveIn(
      name,
      definition,
      own.map(({ tool }) => tool),
    ),
    specTokens: roughTokens(JSON.stringify(specs)),
    output: definition.output && prepareOutput(name, definition.output),
    unpriced: () => modelsBelow(definition, all).find((model) => !model.price),
  };
}

const withoutUndefined = (options: object = {}) =>
  Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));

function modelsBelow(root: Agent, all: ReadonlyMap<string, Agent>): Model[] {
  const reached = new Set([root]);
  for (const { tools = {} } of reached) {
    for (const tool of Object.values(tools)) if (tool.kind === 'agent') reached.add(all.get(tool.agent) ?? root);
  }
  return [...reached].flatMap(({ model, fallback = [], escalateTo = [], verify }) =>
    [model, fallback, escalateTo, (typeof verify === 'object' && verify.model) || []].flat(),
  );
}

function jsonSchemaOf(agent: string, field: string, schema: z.ZodType): JsonSchema {
  try {
    return toJsonSchema(schema);
  } catch (error) {
    return refuseDefinition(agent, field, (error as Error).message);
  }
}

function prepareOutput(agent: string, schema: z.ZodType): ReadyAgent['output'] {
  const json = jsonSchemaOf(agent, 'output', schema);
  if (json.type === 'object') return { json, wrapped: false };
  return { json: toJsonSchema(z.object({ value: schema })), wrapped: true };
}

interface Prepared {
  tool: ReadyTool;
  spec: ToolSpec;
}

function prepareTool(agent: string, name: string, definition: Tool): Prepared {
  const { description, input, effect, pollEvery, timeout } = definition;
  const parameters = jsonSchemaOf(agent, `tools.${name}.input`, input);
  if (parameters.type !== 'object') {
    refuseDefinition(agent, `tools.${name}.input`, 'must be an object schema. Wrap it, as in z.object({ value: … }).');
  }
  const traits: ReadyTool['traits'] = {
    repeatable: definition.repeatable || pollEvery !== undefined || undefined,
    idempotent: (effect === 'write' && definition.idempotent) || undefined,
    reconciles: definition.reconcile && true,
    retries: definition.retries,
    pollMs: pollEvery === undefined ? undefined : toMs(pollEvery),
    slow: (effect === 'read' && timeout !== undefined) || undefined,
  };
  return {
    tool: { name, kind: effect, input, definition, traits, ...survey(input) },
    spec: { name, description, parameters },
  };
}

function prepareDelegate(agent: string, name: string, delegate: AgentTool, all: ReadonlyMap<string, Agent>): Prepared {
  const target = all.get(delegate.agent);
  if (!target)
    refuseDefinition(
      agent,
      `tools.${name}`,
      `names no agent of this worker. The agents are ${[...all.keys()].join(', ')}.`,
    );
  const own = target.input ?? z.string().min(1);
  const wrapped = jsonSchemaOf(delegate.agent, 'input', own).type !== 'object';
  const input = wrapped ? z.object({ task: own }) : own;
  return {
    tool: {
      name,
      kind: 'agent',
      input,
      delegate: { ...delegate, wrapped },
      traits: { agent: delegate.agent },
      ...survey(input),
    },
    spec: { name, description: delegate.description, parameters: toJsonSchema(input) },
  };
}

function offeredBuiltIns(agent: Agent, own: ReadyTool[]): Prepared[] {
  const offered: Record<BuiltIn['kind'], boolean> = {
    report: true,
    read: own.length > 0,
    repeat: own.some((tool) => tool.kind !== 'read' && !tool.traits.repeatable),
    plan: agent.plan === true,
  };
  return Object.entries<BuiltIn>(builtIns())
    .filter(([, { kind }]) => offered[kind])
    .map(([name, { kind, description, input, parameters = toJsonSchema(input) }]) => ({
      tool: { name, kind, input, traits: kind === 'read' ? { free: true, repeatable: true } : {}, ...survey(input) },
      spec: { name, description, parameters },
    }));
}

/** The enum values anywhere in a schema, and the names of its sensitive fields. */
function survey(schema: z.ZodType): Pick<ReadyTool, 'enums' | 'sensitive'> {
  const enums = new Set<unknown>();
  JSON.stringify(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }), (key, value: unknown) => {
    if (key === 'enum' && Array.isArray(value)) for (const item of value) enums.add(item);
    if (key === 'const') enums.add(value);
    return value;
  });
  return { enums, sensitive: sensitiveFields(schema) };
}
