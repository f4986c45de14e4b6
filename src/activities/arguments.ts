// A call's arguments, from the model's text to what the tool gets.
import { isDeepStrictEqual } from 'node:util';
import type { ReadyAgent, ReadyTool } from '../agents/catalog';
import { MAX, nestsTooDeep } from '../loop/limits';
import type { ModelCall } from '../models/model';
import { parseInput, withoutStrays } from '../models/schema';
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
  const { value } = parsed;
  if (isDeepStrictEqual(parsed.input, value)) return { tool, input: parsed.input, value, canonical: parsed.input };
  const givesValue = async (candidate: unknown) => {
    const again = await parseInput(tool.input, candidate);
    return again.ok && isDeepStrictEqual(again.value, value);
  };

  // A field that changes nothing must not be shown to an approver as if it did.
  const bare = withoutStrays(tool.input, parsed.input);
  const isStable = await givesValue(bare);
  const input = isStable ? bare : parsed.input;
  if (!isPlainJson(value)) return { tool, input, value, canonical: input };
  return {
    tool,
    value,
    // Defaults and trimming make unlike arguments the same call, unless a default differs each time.
    canonical: isStable ? value : input,
    // Where the schema leaves its own output alone, that output is exactly what will run, so it is what people see.
    input: (await givesValue(value)) ? value : input,
  };
}

/** The path of a field of `sent` that has not made it into `kept`. */
export function droppedField(sent: unknown, kept: unknown): string | undefined {
  if (!sent || !kept || typeof sent !== 'object' || typeof kept !== 'object') return undefined;
  for (const [key, field] of Object.entries(sent)) {
    if (field === null) continue;
    if (!Object.hasOwn(kept, key)) return key;
    const below = droppedField(field, (kept as Record<string, unknown>)[key]);
    if (below !== undefined) return `${key}.${below}`;
  }
  return undefined;
}

function isPlainJson(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return !['bigint', 'function', 'symbol'].includes(typeof value);
  const prototype: unknown = Object.getPrototypeOf(value);
  const isPlain = Array.isArray(value) || prototype === null || Object.getPrototypeOf(prototype) === null;
  return isPlain && Object.values(value).every(isPlainJson);
}
