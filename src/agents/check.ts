// Checks definitions at start-up, for what the types cannot hold and for programs without types.
import { z } from 'zod';
import { LoopwrightError } from '../errors';
import { readBudget, toMs } from '../loop/budget';
import { DEFAULT_COMPACTION } from '../loop/context';
import { isRecord } from '../text';

export function refuseDefinition(agent: string, field: string, remedy: string): never {
  throw new LoopwrightError('invalid_definition', `Agent "${agent}"${field && `, ${field}`}: ${remedy}`);
}

const expect = (holds: (value: unknown) => boolean, wanted: string) => z.custom(holds, { error: `must be ${wanted}.` });
const isFunction = (value: unknown) => typeof value === 'function';
const isModel = (value: unknown) => isRecord(value) && isFunction(value.generate);
const isText = (value: unknown) => typeof value === 'string' && value.trim() !== '';

const fn = expect(isFunction, 'a function');
const flag = expect((value) => typeof value === 'boolean', 'true or false');
const schema = expect((value) => isRecord(value) && '_zod' in value, 'a zod 4 schema');
const model = expect(isModel, "a model, such as openaiModel('gpt-5-mini')");
const LONGEST_MS = 3650 * 86_400_000;
const duration = (unlimited = false) =>
  expect(
    (value) => (toMs(value) > 0 && toMs(value) <= LONGEST_MS) || (unlimited && toMs(value) === Infinity),
    `a duration above zero, such as '30s' or a number of milliseconds${unlimited ? ', or Infinity' : ''}`,
  );
const count = (from: number) =>
  expect((value) => Number.isInteger(value) && (value as number) >= from, `a whole number from ${from}`);

/** An unknown option is an error, never ignored. */
export function options<Required extends z.ZodRawShape>(required: Required, optional: Record<string, z.ZodType>) {
  const names = Object.keys({ ...required, ...optional }).filter((name) => name !== 'kind');
  return z.strictObject(
    { ...required, ...z.object(optional).partial().shape },
    {
      error: (issue) =>
        issue.code === 'unrecognized_keys'
          ? `has no option "${issue.keys.join('", "')}". The options are ${names.join(', ')}.`
          : `must be an object with the options ${names.join(', ')}.`,
    },
  );
}

const description = expect(isText, 'text that tells the model what the tool does');

const TOOL = () =>
  options(
    {
      kind: z.literal('tool'),
      description,
      input: schema,
      effect: expect((value) => value === 'read' || value === 'write', "'read', or 'write' if it changes anything"),
      run: fn,
    },
    {
      context: schema,
      idempotent: flag,
      repeatable: flag,
      pollEvery: duration(),
      needsApproval: expect((value) => typeof value === 'boolean' || isFunction(value), 'true, false or a function'),
      timeout: duration(),
      retries: count(0),
      idempotencyKey: fn,
      reconcile: fn,
      view: fn,
    },
  ).superRefine((tool: Record<string, unknown>, { addIssue }) => {
    const misplaced = ['reconcile', 'idempotencyKey'].find((name) => tool.effect === 'read' && tool[name]);
    if (misplaced)
      addIssue({ code: 'custom', path: [misplaced], message: "is for writes. Remove it, or set effect: 'write'." });
    if (tool.idempotencyKey && (tool.repeatable || tool.pollEvery)) {
      addIssue({
        code: 'custom',
        path: ['idempotencyKey'],
        message: 'would give repeated calls one key. Remove it, or repeatable and pollEvery.',
      });
    }
  });

const AGENT_TOOL = () =>
  options({ kind: z.literal('agent'), agent: expect(isText, "an agent's name"), description }, { needsApproval: flag });

const CRITIC = () => options({ kind: z.literal('critic') }, { model, criteria: expect(isText, 'text') });

const AGENT = () =>
  options(
    {
      kind: z.literal('agent_definition'),
      model,
      instructions: expect(
        (value) => typeof value === 'string' || isFunction(value),
        'text, or a function that returns it',
      ),
    },
    {
      input: schema,
      output: schema,
      context: schema,
      tools: expect(isRecord, 'an object of tools by name, such as { refund }'),
      budget: z.unknown(),
      verify: expect(
        (value) => isFunction(value) || (isRecord(value) && value.kind === 'critic'),
        'a function, or critic()',
      ),
      plan: flag,
      fallback: expect((value) => [value].flat().every(isModel), 'a model or a list of models'),
      escalateTo: model,
      compaction: options({}, Object.fromEntries(Object.keys(DEFAULT_COMPACTION).map((name) => [name, count(1)]))),
      verifyTimeout: duration(),
      approvalTimeout: duration(true),
      onIncomplete: expect((value) => value === 'return' || value === 'wait', "'return' or 'wait'"),
      onWaiting: fn,
    },
  );

export function checkDefinition(name: string, agent: unknown): void {
  const check = (shape: z.ZodType, value: unknown, ...at: string[]) => {
    const [issue] = shape.safeParse(value).error?.issues ?? [];
    if (issue) refuseDefinition(name, [...at, ...issue.path].join('.'), issue.message);
  };
  if (!isRecord(agent) || agent.kind !== 'agent_definition')
    refuseDefinition(name, '', 'must be made by defineAgent().');
  check(AGENT(), agent);
  const budget = readBudget(agent.budget);
  if (typeof budget === 'string') refuseDefinition(name, '', `${budget}.`);
  if (isRecord(agent.verify)) check(CRITIC(), agent.verify, 'verify');
  const shapes: Record<string, z.ZodType> = { tool: TOOL(), agent: AGENT_TOOL() };
  for (const [toolName, tool] of Object.entries(agent.tools ?? {})) {
    const shape = isRecord(tool) && shapes[String(tool.kind)];
    if (!shape) refuseDefinition(name, `tools.${toolName}`, 'must be made by defineTool() or agentTool().');
    if (!/^[\w-]{1,64}$/.test(toolName)) {
      refuseDefinition(name, `tools.${toolName}`, 'must be named with 1 to 64 letters, digits, _ or -.');
    }
    check(shape, tool, 'tools', toolName);
  }
}
