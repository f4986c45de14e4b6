// The shape of a cases file. It knows the agents' names and tools, since a misspelt `neverCalls` would always pass.
import { z } from 'zod';
import type { Catalog } from '../agents/catalog';
import { options } from '../agents/check';
import type { Budget, CallDecision, FailedReason, IncompleteReason } from '../contract';
import { readBudget } from '../loop/budget';
import { ATTEMPT_FAULTS, MODEL } from '../testing/options';
import { FAULTS } from '../testing/script';
import { ownToolNames } from '../testing/stand-ins';
import { problemWithPattern } from './match';

export const MAX_REPEAT = 1000;

const REASONS = [
  'budget',
  'no_progress',
  'needs_input',
  'tool_failed',
  'effect_unknown',
  'rejected',
  'approval_expired',
  'unverified',
  'model_unavailable',
  'unknown_agent',
  'invalid_input',
  'model_refused',
  'model_error',
] as const satisfies (IncompleteReason | FailedReason)[];
const DECISIONS: CallDecision[] = [
  'done',
  'failed',
  'unknown',
  'cached',
  'duplicate',
  'invalid',
  'rejected',
  'skipped',
];

const text = () =>
  z
    .string({ error: ({ input }) => (input === undefined ? 'is required.' : 'must be text. Put it in quotes.') })
    .min(1, 'must not be empty.');
const oneOf = <const Choice extends string>(choices: readonly Choice[]) =>
  z.enum(choices, { error: `must be one of: ${choices.join(', ')}.` });
const list = <Item extends z.ZodType>(item: Item) => z.array(item, { error: 'must be a list, such as [a, b].' });
const number = (min: number, max = Infinity, whole = false) =>
  z.custom<number>((value) => typeof value === 'number' && value >= min && value <= max && !(whole && value % 1), {
    error: `must be a ${whole ? 'whole ' : ''}number from ${min}${max < Infinity ? ` to ${max}` : ''}.`,
  });
const checked = <T>(problemWith: (value: unknown) => string | undefined) =>
  z.custom<T>().superRefine((value, { addIssue }) => {
    const problem = problemWith(value);
    if (problem) addIssue(problem);
  });
const fields = <Shape extends z.ZodRawShape>(shape: Shape) =>
  options(shape, {}) as unknown as z.ZodObject<Shape, z.core.$strict>;
const exactlyOne = <Schema extends z.ZodType<object>>(schema: Schema, names: string[]) =>
  schema.refine(
    (value) => names.filter((name) => name in value).length === 1,
    `needs exactly one of: ${names.join(', ')}.`,
  );
const byName = <Value extends z.ZodType>(names: string[], value: Value) =>
  fields(Object.fromEntries(names.map((name) => [name, value.optional()])));

const pattern = () => checked<unknown>(problemWithPattern).optional();
const budget = () =>
  checked<Budget>((value) => {
    const read = readBudget(value);
    return typeof read === 'string' ? `is wrong: ${read}.` : undefined;
  }).optional();

function turn() {
  const input = z.unknown().optional();
  const kinds = {
    call: text().optional(),
    calls: list(fields({ call: text(), input }))
      .min(1, 'must not be empty.')
      .optional(),
    answer: z.unknown().optional(),
    fault: oneOf(FAULTS).optional(),
    aside: z.unknown().optional(),
  };
  return exactlyOne(fields({ ...kinds, input }), Object.keys(kinds)).refine(
    (given) => !('input' in given) || 'call' in given,
    'has an input, which only goes with call.',
  );
}

function decide() {
  const word = oneOf(['approve', 'reject']);
  const decision = fields({
    decision: word,
    by: text().optional(),
    input: z.unknown().optional(),
    message: text().optional(),
    budget: budget(),
    resolve: oneOf(['done', 'failed']).optional(),
    reason: text().optional(),
  });
  const each = z.union([word, decision], { error: 'must be approve, reject or { decision: … }.' });
  return z.union([word, list(each)], { error: 'must be approve, reject or a list of decisions.' });
}

function standIn() {
  const result = fields({
    returns: z.unknown().optional(),
    error: text().optional(),
    reconcile: oneOf(['done', 'failed', 'unknown']).optional(),
  });
  return z.union([z.literal('real'), exactlyOne(result, ['returns', 'error'])], {
    error: 'must be real, { returns: … } or { error: … }.',
  });
}

function expectations(agents: Catalog) {
  const names = [...new Set([...agents.values()].flatMap(({ tools }) => [...tools.keys()]))];
  const tool = oneOf(names);
  const named = <More extends z.ZodRawShape>(more: More) =>
    list(
      z.preprocess(
        (item) => (typeof item === 'string' ? { tool: item } : item),
        fields({ tool, input: pattern(), ...more }),
      ),
    );
  return fields({
    status: oneOf(['ok', 'incomplete', 'failed']),
    reason: oneOf(REASONS).optional(),
    output: pattern(),
    calls: named({ decision: oneOf(DECISIONS).optional() }).optional(),
    neverCalls: list(tool).optional(),
    effects: named({ outcome: oneOf(['done', 'failed', 'unknown', 'rejected']).optional() }).optional(),
    max: byName(['steps', 'tokens', 'usd', 'toolCalls', 'retries', 'asks'], number(0)).optional(),
  });
}

function evalCase(agents: Catalog) {
  const tools = ownToolNames(agents);
  const faults = z.preprocess((given) => [given].flat(), list(oneOf(ATTEMPT_FAULTS)));
  return fields({
    name: text(),
    agent: oneOf([...agents.keys()]).optional(),
    input: checked<unknown>((value) => (value === undefined || value === null ? 'is required.' : undefined)),
    context: z.unknown().optional(),
    budget: budget(),
    onIncomplete: oneOf(['return', 'wait']).optional(),
    repeat: number(1, MAX_REPEAT, true).default(1),
    passRate: number(0.001, 1).default(1),
    script: list(turn()).optional(),
    decide: decide().optional(),
    tools: byName(tools, standIn()).optional(),
    onWaiting: oneOf(['real']).optional(),
    faults: byName([...tools, MODEL], faults).optional(),
    messages: list(fields({ duringStep: number(1, Infinity, true), text: text(), by: text().optional() })).optional(),
    expect: expectations(agents),
  });
}

export type Case = z.output<ReturnType<typeof evalCase>> & { agent: string };

export function casesSchema(agents: Catalog): z.ZodType<Case[]> {
  const names = [...agents.keys()];
  const file = fields({
    agent: oneOf(names).optional(),
    cases: list(evalCase(agents)).min(1, 'must hold at least one case.'),
  });
  return file.transform(({ agent: usual = names.length === 1 ? names[0] : undefined, cases }, { addIssue }) => {
    const seen = new Set<string>();
    return cases.map(({ agent = usual ?? '', ...rest }, index) => {
      const refuse = (field: string, message: string) =>
        addIssue({ code: 'custom', path: ['cases', index, field], message });
      if (!agent) refuse('agent', `is required, as one of: ${names.join(', ')}.`);
      if (seen.has(rest.name)) refuse('name', 'is also that of an earlier case. Choose another.');
      seen.add(rest.name);
      return { ...rest, agent };
    });
  });
}
