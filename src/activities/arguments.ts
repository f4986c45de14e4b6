// A call's arguments, from the model's text to what the tool gets.
import { isDeepStrictEqual } from 'node:util';
import type { ReadyAgent, ReadyTool } from '../agents/catalog';
import { MAX, nestsTooDeep } from '../loop/limits';
import type { ModelCall } from '../models/model';
import { parseInput } from '../models/schema';
import { clip, oneLine } from '../text';

export interface Arguments {
  tool: ReadyTool;
  /** JSON that the schema accepts: what people see and what the tool's schema is given. */
  input: unknown;
  /** The schema's output. */
  value: unknown;
  /** What makes two calls the same. */
  canonical: unknown;
  repeat?: true;
}

/** A string is what the model is told instead. */
export async function readCall(agent: ReadyAgent, call: ModelCall): Promise<Arguments | string> {
  let raw: unknown;
  try {
    raw = JSON.parse(call.arguments.trim() || '{}') ?? {};
  } catch {
    const fields = Object.keys(agent.specs.find((spec) => spec.name === call.name)?.parameters.properties ?? {});
    if (agent.tools.has(call.name))
      return `The arguments are not valid JSON. Send one object with: ${fields.join(', ')}.`;
  }
  const read = await readArguments(agent, call.name, raw);
  if (typeof read === 'string' || read.tool.kind !== 'repeat') return read;
  const { tool, input } = read.value as { tool: string; input: unknown };
  const repeated = await readArguments(agent, tool, input);
  if (typeof repeated === 'string') return repeated;
  return repeated.tool.definition || repeated.tool.delegate ? { ...repeated, repeat: true } : `Call ${tool} directly.`;
}

export async function readArguments(agent: ReadyAgent, name: string, raw: unknown): Promise<Arguments | string> {
  const tool = agent.tools.get(name);
  if (!tool)
    return `There is no tool "${oneLine(name, 64)}". The tools are: ${clip([...agent.tools.keys()].join(', '), 4000)}.`;
  if (nestsTooDeep(raw)) return `The arguments may nest ${MAX.nesting} deep.`;
  const parsed = await parseInput(tool.input, raw);
  if (!parsed.ok) return `Invalid arguments for ${name}: ${parsed.error}`;
  const { input, value } = parsed;
  const asGiven = { tool, input, value, canonical: input };
  if (isDeepStrictEqual(input, value) || !isPlainJson(value)) return asGiven;

  // Defaults, trimming and dropped keys make unlike arguments the same call, unless a default differs each time.
  const [again, twice] = await Promise.all([parseInput(tool.input, input), parseInput(tool.input, value)]);
  return {
    ...asGiven,
    canonical: again.ok && isDeepStrictEqual(again.value, value) ? value : input,
    // Where the schema leaves its own output alone, that output is exactly what will run, so it is what people see.
    input: twice.ok && isDeepStrictEqual(twice.value, value) ? value : input,
  };
}

function isPlainJson(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return !['bigint', 'function', 'symbol'].includes(typeof value);
  const prototype: unknown = Object.getPrototypeOf(value);
  const isPlain = Array.isArray(value) || prototype === null || Object.getPrototypeOf(prototype) === null;
  return isPlain && Object.values(value).every(isPlainJson);
}
