import { z } from 'zod';
import { parseInput, toJsonSchema } from '../../src/models/schema';

const Tree = z.object({
  name: z.string(),
  note: z.string().optional(),
  get children() {
    return z.array(Tree).default([]);
  },
});

describe('E8: toJsonSchema', () => {
  test('describes the input side, in few tokens', () => {
    const schema = z.object({
      count: z.int().default(1),
      sensitive: z.email().meta({ sensitive: true, description: 'Who' }),
      size: z.string().transform(Number),
      tags: z.record(z.string(), z.boolean()).optional(),
      when: z.coerce.date(),
    });
    expect(toJsonSchema(schema)).toEqual({
      type: 'object',
      properties: {
        count: { type: 'integer', default: 1 },
        sensitive: { type: 'string', format: 'email', description: 'Who' },
        size: { type: 'string' },
        tags: { type: 'object', additionalProperties: { type: 'boolean' } },
        when: { type: 'string', format: 'date-time' },
      },
      required: ['sensitive', 'size', 'when'],
    });
  });

  test('takes unions, recursion and any root', () => {
    const union = z.discriminatedUnion('kind', [
      z.object({ kind: z.literal('a') }),
      z.object({ kind: z.literal('b') }),
    ]);
    expect(Object.keys(toJsonSchema(union))).toEqual(['anyOf']);
    expect(JSON.stringify(toJsonSchema(z.object({ tree: Tree })))).toContain('"$ref":"#/$defs/');
    expect(
      toJsonSchema(
        z
          .string()
          .transform((text) => new Date(text))
          .pipe(z.date()),
      ),
    ).toEqual({ type: 'string' });
  });

  test('a root that has an id still shows its type', () => {
    expect(toJsonSchema(z.object({}).meta({ id: 'Empty' }))).toEqual({ type: 'object', properties: {} });
    const Chain: z.ZodType = z.object({ next: z.lazy(() => Chain).optional() }).meta({ id: 'Chain' });
    const json = toJsonSchema(Chain);
    expect(json.type).toBe('object');
    expect(z.fromJSONSchema(json).safeParse({ next: { next: 1 } }).success).toBe(false);
  });

  test.each([
    [z.object({ order: z.object({ due: z.date().optional() }) }), /field "order.due" has type date.*z.iso.datetime/],
    [z.object({ rows: z.array(z.object({ id: z.bigint() })) }), /field "rows.id" has type bigint/],
    [z.object({ one: z.literal(1n) }), /field "one" has type bigint/],
    [z.object({ link: z.instanceof(URL) }), /field "link" has type custom/],
    [z.set(z.string()), /the schema has type set.*z.array/],
  ])('refuses what JSON cannot carry (%#)', (schema, message) => {
    expect(() => toJsonSchema(schema)).toThrow(message);
  });
});

describe('E8: parseInput', () => {
  test('drops the nulls that stand for absent fields, and only those', async () => {
    const schema = z.object({ limit: z.coerce.number().optional(), clear: z.string().nullish(), tree: Tree });
    const tree = { name: 'a', note: null, children: [{ name: 'b', children: null }] };
    expect(await parseInput(schema, { limit: null, clear: null, tree })).toEqual({
      ok: true,
      input: { clear: null, tree: { name: 'a', children: [{ name: 'b' }] } },
      value: { clear: null, tree: { name: 'a', children: [{ name: 'b', children: [] }] } },
    });
    expect(await parseInput(Tree, { name: null })).toEqual({
      ok: false,
      error: expect.stringMatching(/^name: .*null/),
    });
  });

  test('judges a null by the branch of the union that it is in', async () => {
    const schema = z.discriminatedUnion('kind', [
      z.object({ kind: z.literal('a'), note: z.string().optional() }),
      z.object({ kind: z.literal('b'), note: z.string().nullable() }),
    ]);
    expect(await parseInput(schema, { kind: 'a', note: null })).toMatchObject({ ok: true });
    expect(await parseInput(schema, { kind: 'b', note: null })).toMatchObject({ input: { note: null } });
  });

  test('keeps the input apart from what transforms make of it', async () => {
    const schema = z.object({ list: z.any().transform(async (list) => list.reverse()) });
    expect(await parseInput(schema, { list: [1, 2] })).toEqual({
      ok: true,
      input: { list: [1, 2] },
      value: { list: [2, 1] },
    });
  });

  test('E5: names each field, inside unions too, within a bound', async () => {
    const schema = z.object({
      id: z.string().refine(async (id) => id.startsWith('o-'), 'must start with o-'),
      pay: z.union([z.object({ card: z.string() }), z.object({ iban: z.string(), bic: z.string() })]),
      counts: z.array(z.number()),
    });
    const { error } = (await parseInput(schema, { id: 'x', pay: { card: 1 }, counts: ['1'] })) as any;
    for (const words of ['id: must start with o-', 'pay.card: ', 'counts[0]: ']) expect(error).toContain(words);
    const many = (await parseInput(z.array(z.number()), Array(5_000).fill('x'))) as any;
    expect(many.error).toMatch(/^.{0,1500}; and 4992 more$/);
  });

  test('a throwing transform or endless nesting is an error that quotes nothing', async () => {
    const throwing = z.string().transform(() => JSON.parse('hunter2'));
    expect(await parseInput(throwing, 'x')).toEqual({ ok: false, error: expect.not.stringContaining('hunter2') });
    expect(await parseInput(z.json(), JSON.parse('['.repeat(50_000) + ']'.repeat(50_000)))).toMatchObject({
      ok: false,
    });
  });
});
