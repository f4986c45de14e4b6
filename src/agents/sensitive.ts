// Finds the fields that a schema marks with `.meta({ sensitive: true })`.
import { z } from 'zod';
import { fieldPattern, type SensitiveFields } from '../mask';
import type { Agent } from './agent';
import { refuseDefinition } from './check';
import type { Tool } from './tool';

export interface Sensitive {
  input: SensitiveFields;
  context: SensitiveFields;
  output: SensitiveFields;
  /** Finds any of the agent's and its tools' marked fields in a result or an error. */
  inText?: RegExp;
}

export function sensitiveIn(
  name: string,
  agent: Agent,
  tools: { definition?: Tool; sensitive: SensitiveFields }[],
): Sensitive {
  const input = sensitiveFields(agent.input);
  // A text input is quoted in the run's summary by the client, which cannot see the schema.
  if (
    input.has('') &&
    agent.input &&
    z.toJSONSchema(agent.input, { io: 'input', unrepresentable: 'any' }).type !== 'object'
  )
    refuseDefinition(name, 'input', 'can be sensitive only as a field. Wrap it, as in z.object({ text: … }).');
  const contexts = [agent, ...tools.map((tool) => tool.definition)].map((owner) => owner?.context);
  const context = new Set(contexts.flatMap((schema) => [...sensitiveFields(schema)]));
  const output = sensitiveFields(agent.output);
  const names = [input, context, output, ...tools.map((tool) => tool.sensitive)].flatMap((fields) => [...fields]);
  return { input, context, output, inText: fieldPattern([...new Set(names)].filter(Boolean)) };
}

/** A mark belongs to the nearest field above it, through any list, union, default, transform or other wrapper. */
export function sensitiveFields(schema: z.ZodType | undefined): SensitiveFields {
  const fields = new Set<string>();
  const seen = new Map<unknown, Set<string>>();
  function visit(node: unknown, field: string): void {
    if (Array.isArray(node)) return node.forEach((item) => visit(item, field));
    if (!isSchema(node) || seen.get(node)?.has(field)) return;
    seen.set(node, (seen.get(node) ?? new Set()).add(field));
    if (isMarked(node)) fields.add(field);
    const { shape = {}, ...parts } = node._zod.def as { shape?: object };
    for (const [name, inner] of Object.entries(shape)) visit(inner, name);
    visit([Object.values(parts), (node as z.ZodLazy)._zod.innerType], field);
  }
  visit(schema, '');
  return fields;
}

const isSchema = (value: unknown): value is z.core.$ZodType =>
  typeof value === 'object' && value !== null && '_zod' in value;

const isMarked = (schema: z.core.$ZodType): boolean => z.globalRegistry.get(schema)?.sensitive === true;
