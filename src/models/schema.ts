import { z } from 'zod';
import { clip, isRecord, oneLine } from '../text';
import { resolve, subschemas, variants } from './json-schema';
import { byIdentity } from './memo';
import type { JsonSchema } from './model';

export type ParsedInput = { ok: true; input: unknown; value: unknown } | { ok: false; error: string };

/** What a model must write to satisfy `schema`, in few tokens. Throws, naming the field, if JSON cannot. */
export function toJsonSchema(schema: z.ZodType): JsonSchema {
  const generated = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any', override: checkRepresentable });
  const json: JsonSchema = JSON.parse(JSON.stringify(generated));
  for (const { node } of subschemas(json)) compact(node);
  return withPlainRoot(json);
}

/** `input` is the JSON that was accepted and `value` is what the schema made of it. Never throws. */
export async function parseInput(schema: z.ZodType, raw: unknown): Promise<ParsedInput> {
  try {
    const input = holdsNull(raw) ? without(isFillerNull, raw, shapeOf(schema)) : raw;
    // A transform may change its argument in place, and `input` is what people approve.
    const parsed = await schema.safeParseAsync(input === undefined ? input : JSON.parse(JSON.stringify(input)));
    return parsed.success
      ? { ok: true, input, value: parsed.data }
      : { ok: false, error: explain(parsed.error.issues) };
  } catch {
    // The exception comes from user code, so its text may hold secrets.
    return { ok: false, error: 'the value could not be checked: it is nested too deeply, or a check on it threw' };
  }
}

/** A schema with an `id` comes out as a bare reference, and providers want to see a type at the root. */
function withPlainRoot(json: JsonSchema): JsonSchema {
  const { $ref, $defs, ...own } = json;
  const target = $ref && resolve($ref, json);
  if (!isRecord(target)) return json;
  const root: JsonSchema = { ...target, ...own };
  return [...subschemas(root)].some(({ node }) => node.$ref) ? { ...root, $defs } : root;
}

const REMEDIES: Record<string, string> = {
  date: 'z.iso.datetime() or z.coerce.date()',
  bigint: 'z.int() or z.coerce.bigint()',
  map: 'z.record()',
  set: 'z.array()',
  undefined: '.optional()',
  void: 'z.object({})',
  nan: 'z.null()',
  symbol: 'z.string()',
  file: 'z.string()',
  function: 'a JSON type',
  custom: 'a JSON type with .refine() or .transform()',
};
const COERCED: Record<string, JsonSchema> = {
  date: { type: 'string', format: 'date-time' },
  bigint: { type: 'string', pattern: '^-?\\d+$' },
};

function checkRepresentable(at: { zodSchema: z.core.$ZodType; jsonSchema: JsonSchema; path: (string | number)[] }) {
  const { def } = at.zodSchema._zod;
  const isBigLiteral =
    def.type === 'literal' && [...(at.zodSchema._zod.values ?? [])].some((value) => typeof value === 'bigint');
  const type = isBigLiteral ? 'bigint' : def.type;
  const remedy = REMEDIES[type];
  if (!remedy) return;
  if ('coerce' in def && def.coerce) return void Object.assign(at.jsonSchema, COERCED[type]);
  const field = at.path.join('\0').match(/(?<=(?:^|\0)properties\0)[^\0]+/g);
  const subject = field ? `field "${field.join('.')}"` : 'the schema';
  throw new Error(`${subject} has type ${type}, which JSON cannot carry; use ${remedy}`);
}

/** Formats that models know by name, and whose patterns run to hundreds of tokens. */
const KNOWN_FORMATS = new Set('date-time date duration email hostname ipv4 ipv6 uuid'.split(' '));

function compact(node: JsonSchema): void {
  delete node.$schema;
  delete node.sensitive;
  if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
  if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
  if (KNOWN_FORMATS.has(node.format ?? '')) delete node.pattern;
  if (JSON.stringify(node.propertyNames) === '{"type":"string"}') delete node.propertyNames;
  if (node.oneOf && !node.anyOf) {
    node.anyOf = node.oneOf;
    delete node.oneOf;
  }
}

const shapeOf = byIdentity((schema: z.ZodType): JsonSchema => {
  try {
    return toJsonSchema(schema);
  } catch {
    // Schemas that no model sees, such as a run's context, need not have a JSON form.
    return {};
  }
});

const holdsNull = (value: unknown): boolean =>
  value === null || (typeof value === 'object' && Object.values(value).some(holdsNull));

/**
 * Strict servers make a model write null for an optional field that it means to leave out. The schema decides
 * which nulls those are, not a failed parse: a coercing field would accept null and turn it into 0.
 */
const isFillerNull: FieldTest = (key, field, owners, root) =>
  field === null &&
  owners.some((shape) => shape.properties?.[key] && !shape.required?.includes(key)) &&
  !owners.flatMap((shape) => variants(schemaOfField(shape, key), root)).some(admitsNull);

const isStray: FieldTest = (key, _, owners) =>
  owners.length > 0 && owners.every((shape) => shape.properties && !schemaOfField(shape, key));

/** `input` less the fields that the schema has no place for. */
export const withoutStrays = (schema: z.ZodType, input: unknown): unknown => without(isStray, input, shapeOf(schema));

/** `owners` are the shapes that the field's object may have. */
type FieldTest = (key: string, field: unknown, owners: JsonSchema[], root: JsonSchema) => boolean;

const schemaOfField = (shape: JsonSchema, key: string) => shape.properties?.[key] ?? shape.additionalProperties;

function without(drops: FieldTest, value: unknown, root: JsonSchema, schemas: unknown[] = [root]): unknown {
  if (typeof value !== 'object' || value === null) return value;
  const shapes = [...new Set(schemas.flatMap((schema) => variants(schema, root)))];
  if (!isRecord(value)) {
    const itemSchemas = (at: number) => shapes.map((shape) => shape.prefixItems?.[at] ?? shape.items);
    return Object.values(value).map((item, at) => without(drops, item, root, itemSchemas(at)));
  }
  const fitting = shapes.filter((shape) => tagsMatch(shape, value));
  const kept = Object.entries(value).flatMap(([key, field]) => {
    const fieldSchemas = fitting.map((shape) => schemaOfField(shape, key));
    return drops(key, field, fitting, root) ? [] : [[key, without(drops, field, root, fieldSchemas)]];
  });
  return Object.fromEntries(kept);
}

const tagsMatch = (shape: JsonSchema, value: Record<string, unknown>): boolean =>
  Object.entries(shape.properties ?? {}).every(
    ([key, field]) => !isRecord(field) || field.const === undefined || (value[key] ?? field.const) === field.const,
  );

const admitsNull = (shape: JsonSchema): boolean =>
  shape.enum ? shape.enum.includes(null) : shape.type === undefined || [shape.type].flat().includes('null');

const MAX_ISSUES = 8;

function explain(issues: readonly z.core.$ZodIssue[]): string {
  const lines = issues.slice(0, MAX_ISSUES).flatMap((issue) => describe(issue, []));
  const more = issues.length > MAX_ISSUES ? `; and ${issues.length - MAX_ISSUES} more` : '';
  return clip([...new Set(lines)].join('; '), 1_500) + more;
}

/** A union's own message is only "Invalid input", so its nearest branches speak for it. */
function describe(issue: z.core.$ZodIssue, parent: PropertyKey[]): string[] {
  const path = [...parent, ...issue.path];
  if (issue.code === 'invalid_union' && issue.errors.length > 0) {
    const fewest = Math.min(...issue.errors.map((branch) => branch.length));
    const nearest = issue.errors.filter((branch) => branch.length === fewest).slice(0, 3);
    const each = nearest.map((branch) => branch.slice(0, MAX_ISSUES).flatMap((inner) => describe(inner, path)));
    return [each.map((lines) => lines.join('; ')).join(', or ')];
  }
  const message = oneLine(issue.message, 200);
  return [path.length > 0 ? `${oneLine(z.core.toDotPath(path), 100)}: ${message}` : message];
}
