// What the API takes and gives. These validate requests and make the OpenAPI document; `satisfies` holds them to the client's types.
import { z } from '@hono/zod-openapi';
import type * as client from '../client';
import { noUsage } from '../loop/budget';
import { MAX } from '../loop/limits';
import { RUN_STATUSES } from '../stats';
import { type Caller, RIGHTS } from './callers';

export type { AgentStats, Artifact, PendingOnRun, RunList, RunSummary, StreamedEvent, StreamedText } from '../client';
export type Status = client.RunStatus & { partial?: true };
export type Decided = client.Receipt | client.Queued;
export type Session = Caller & { namespace: string; temporalUi?: string };
export type Inbox = { total: number; requests: client.PendingOnRun[] };

const text = z.string().optional();
const name = z.string().min(1).max(MAX.nameChars);
const words = z.string().max(MAX.messageChars);
const json = z.unknown().optional();
const numbers = <Name extends string>(...names: Name[]) =>
  Object.fromEntries(names.map((field) => [field, z.number()])) as Record<Name, z.ZodNumber>;

/** A strict object that says why it has no `by`. */
const unsigned = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys' && issue.keys.includes('by')
        ? 'Leave out "by": the name comes from the credential'
        : undefined,
  });

const amount = z.union([z.number(), z.literal('unlimited')], 'Expected a number or "unlimited"').optional();
const budget = z
  .strictObject({
    steps: amount,
    tokens: amount,
    inputTokens: amount,
    outputTokens: amount,
    usd: amount,
    time: z.union([z.number(), z.string()]).optional().describe('Milliseconds, or text such as "5m".'),
    toolCalls: amount,
    retries: amount,
  } satisfies Record<client.LimitName, z.ZodType>)
  .describe('Needs the budget right.')
  .openapi('Budget');

export const start = z
  .strictObject({
    agent: name,
    input: z.unknown().describe("Text, or what the agent's input schema asks for."),
    context: json,
    id: text.describe('An id of your choosing. Needs the read right.'),
    after: text.describe('The id of an ended run to follow up on. Needs the read right.'),
    budget: budget.optional(),
    onIncomplete: z.enum(['return', 'wait']).optional(),
  })
  .openapi('Start', { required: ['agent', 'input'] });

export const approval = unsigned({
  requestId: name,
  input: json.describe('For a tool call: edited arguments.'),
  message: words.optional().describe('For an incomplete run: what to tell the model.'),
  budget: budget.optional(),
  resolve: z.enum(['done', 'failed']).optional().describe('For an incomplete run: what became of the unknown write.'),
}).openapi('Approval') satisfies z.ZodType<Omit<client.Approval, 'by'>>;

export const rejection = unsigned({ requestId: name, reason: words.optional() }).openapi('Rejection');

export const message = unsigned({
  text: words.min(1),
  id: name.optional().describe('The model sees a message once for each id.'),
}).openapi('Message');

export const queued = z.object({ queued: z.literal(true) }).openapi('Queued');

const decision = z.object({
  requestId: z.string(),
  decision: z.enum(['approved', 'rejected', 'expired', 'withdrawn']),
  by: text,
  at: z.string(),
});
export const receipt = decision.extend({ applied: z.boolean() }).openapi('Receipt') satisfies z.ZodType<client.Receipt>;

const limitName = budget.keyof();
const pending = z
  .object({
    requestId: z.string(),
    kind: z.enum(['tool', 'incomplete']),
    agent: z.string(),
    tool: text,
    input: json,
    reason: text,
    limit: limitName.optional(),
    missing: z.array(z.string()).optional(),
    nextStep: text,
    summary: z.string(),
    since: z.string(),
    expiresAt: text,
  })
  .openapi('PendingRequest') satisfies z.ZodType<client.PendingRequest>;

export const inbox = z.object({
  total: z.number(),
  requests: z.array(pending.extend({ runId: z.string() })),
}) satisfies z.ZodType<Inbox>;

const usage = z
  .object(numbers(...(Object.keys(noUsage()) as (keyof client.Usage)[])))
  .openapi('Usage') satisfies z.ZodType<client.Usage>;

const effect = z
  .object({
    tool: z.string(),
    input: z.unknown(),
    truncated: z.literal(true).optional(),
    outcome: z.enum(['done', 'failed', 'unknown', 'rejected']),
    callId: z.string(),
    idempotencyKey: text,
    approvedBy: text,
    rejectedBy: text,
    decidedAt: text,
    resolvedBy: text,
    replacedBy: text,
    run: text,
  })
  .openapi('Effect') satisfies z.ZodType<client.Effect>;

const planStep = z.object({
  title: z.string(),
  status: z.enum(['open', 'done', 'skipped']),
  summary: text,
  artifacts: z.array(z.string()).optional(),
});
const plan = z
  .object({
    goal: z.string(),
    assumptions: z.array(z.string()),
    constraints: z.array(z.string()),
    steps: z.array(planStep),
    done_when: z.string(),
  })
  .openapi('Plan');

const record = z.object({
  format: z.number(),
  usage,
  effects: z.array(effect),
  trace: z.array(z.string()),
  totals: z.object(numbers('effects', 'trace', 'asks')),
  plan: plan.optional(),
}) satisfies z.ZodType<client.RunRecord>;

const endings = [
  z.object({ status: z.literal('ok'), output: z.unknown() }),
  z.object({
    status: z.literal('incomplete'),
    reason: z.string(),
    limit: text,
    bestGuess: z.string(),
    missing: z.array(z.string()),
    nextStep: z.string(),
  }),
  z.object({ status: z.literal('failed'), reason: z.string(), message: z.string() }),
];
export const result = z.union(endings.map((ending) => ending.extend(record.shape))).openapi('Result');

export const status = record
  .extend({
    state: z.enum(['running', 'waiting', 'ended']),
    agent: z.string(),
    parent: text.describe('The run that this one works for, if it is a sub-agent.'),
    pending: z.array(pending),
    decided: z.array(decision),
    limits: z.object(numbers(...limitName.options)).partial(),
    ending: z.union([...endings, z.object({ status: z.enum(['cancelled', 'terminated']) })]).optional(),
    partial: z.literal(true).optional().describe('No worker is up: this is what the run last published.'),
  })
  .openapi('Status') satisfies z.ZodType<Omit<Status, 'ending'>>;

export const listedStatus = z.enum(RUN_STATUSES);
const summary = z.object({
  id: z.string(),
  agent: text,
  status: listedStatus,
  reason: text,
  parent: text,
  startedAt: z.string(),
  endedAt: text,
  usage: usage.optional(),
  asks: z.number().optional(),
  pending: z.array(pending),
  taskQueue: z.string(),
  execution: z.string(),
});
export const runList = z
  .object({ runs: z.array(summary), cursor: text })
  .openapi('RunList') satisfies z.ZodType<client.RunList>;

export const agentStats = z
  .object({
    agent: z.string(),
    ...usage.shape,
    ...numbers('runs', 'ended', 'firstPass', 'afterRetry', 'asks'),
    byStatus: z.object(numbers(...RUN_STATUSES)),
    reasons: z.record(z.string(), z.number()),
    rates: z.object(numbers('success', 'firstPass', 'afterRetry', 'error')).optional(),
    latencyMs: z.object(numbers('p50', 'p95', 'max')).optional(),
  })
  .openapi('AgentStats') satisfies z.ZodType<client.AgentStats>;

export const artifact = z
  .object({
    id: z.string(),
    ...numbers('size', 'offset'),
    text: z.string(),
    matches: z.array(z.object({ offset: z.number(), text: z.string() })).optional(),
    nextOffset: z.number().optional(),
  })
  .openapi('Artifact') satisfies z.ZodType<client.Artifact>;

export const session = z.object({
  name: z.string(),
  rights: z.array(z.enum(RIGHTS)),
  namespace: z.string(),
  temporalUi: text,
}) satisfies z.ZodType<Session>;

export const problem = z.object({ error: z.object({ code: z.string(), message: z.string() }) }).openapi('Error');
