import { isRecord } from '../text';
import type { JsonSchema } from './model';

const HOLDS_NAMED = ['properties', 'patternProperties', '$defs', 'definitions'];
const HOLDS_UNNAMED = [
  'items',
  'prefixItems',
  'additionalProperties',
  'propertyNames',
  'anyOf',
  'oneOf',
  'allOf',
  'not',
];

/** The schema and every schema inside it, but none of its data (defaults, examples, property names). */
export function* subschemas(schema: JsonSchema, depth = 0): Generator<{ node: JsonSchema; depth: number }> {
  yield { node: schema, depth };
  const named = HOLDS_NAMED.flatMap((key) => (isRecord(schema[key]) ? Object.values(schema[key]) : []));
  for (const child of [...named, ...HOLDS_UNNAMED.flatMap((key) => schema[key])]) {
    if (isRecord(child)) yield* subschemas(child, depth + 1);
  }
}

/** The plain schemas that `schema` stands for, once references, unions and intersections are followed. */
export function variants(schema: unknown, root: JsonSchema, seen = new Set<unknown>()): JsonSchema[] {
  if (!isRecord(schema) || seen.has(schema)) return [];
  seen.add(schema);
  const { $ref, anyOf, allOf, properties }: JsonSchema = schema;
  const parts = $ref === undefined ? (anyOf ?? allOf) : [resolve($ref, root)];
  if (!parts) return [schema];
  return [...(properties ? [schema] : []), ...parts.flatMap((part) => variants(part, root, seen))];
}

export const resolve = (ref: string, root: JsonSchema): unknown =>
  ref
    .split('/')
    .slice(1)
    .reduce<unknown>((node, key) => (isRecord(node) ? node[key] : undefined), root);

const STRICT_KEYWORDS = new Set(
  `type description title enum const anyOf $ref $defs properties required additionalProperties items minItems maxItems
   format pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf`.split(/\s+/),
);
const STRICT_FORMATS = new Set('date-time time date duration email hostname ipv4 ipv6 uuid'.split(' '));
const STRICT_LIMITS = { depth: 10, nodes: 5_000, enumValues: 250, characters: 120_000 };

/**
 * The schema as OpenAI's strict mode wants it, or undefined where that mode would change its meaning.
 * Optional fields are not recast as nullable: it costs tokens, and "leave as is" would read as "clear".
 */
export function strictForm(schema: JsonSchema): JsonSchema | undefined {
  const json = JSON.stringify(schema);
  const copy: JsonSchema = JSON.parse(json);
  const nodes = [...subschemas(copy)];
  const fits =
    copy.type === 'object' &&
    !copy.anyOf &&
    json.length <= STRICT_LIMITS.characters &&
    nodes.length <= STRICT_LIMITS.nodes &&
    nodes.flatMap(({ node }) => node.enum ?? []).length <= STRICT_LIMITS.enumValues &&
    nodes.every(({ node, depth }) => depth < STRICT_LIMITS.depth && allowsStrict(node, depth));
  if (!fits) return undefined;
  for (const { node } of nodes) {
    if (node.type === 'object') Object.assign(node, { required: node.required ?? [], additionalProperties: false });
  }
  return copy;
}

function allowsStrict(node: JsonSchema, depth: number): boolean {
  const keywords = Object.keys(node);
  if (!keywords.every((keyword) => STRICT_KEYWORDS.has(keyword))) return false;
  if (node.$ref !== undefined) return keywords.length === 1 && /^#(\/\$defs\/[^/]+)?$/.test(node.$ref);
  if (node.format !== undefined && !STRICT_FORMATS.has(node.format)) return false;
  if (/\(\?<?[=!]|\\[1-9bBkpP]/.test(node.pattern ?? '')) return false;
  if (node.type === 'array') return isRecord(node.items);
  if (node.type !== 'object') return typeof node.type === 'string' || node.anyOf !== undefined;
  if (node.additionalProperties || !node.properties) return false;
  const fields = Object.keys(node.properties).sort();
  // A nested object that lists no fields usually means "any fields".
  return (depth === 0 || fields.length > 0) && fields.join() === (node.required ?? []).toSorted().join();
}
