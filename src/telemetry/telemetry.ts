// Spans and metrics under OpenTelemetry's GenAI conventions, through its API alone. None of them holds content.
import { type Attributes, context, metrics, type Span, SpanKind, trace } from '@opentelemetry/api';
import type { Catalog } from '../agents/catalog';
import type { RunEvent } from '../contract';
import type { Source } from '../loop/views';
import type { Spent } from '../loop/tasks';
import type { Model, ModelFault, ModelReply, TokenUsage } from '../models/model';
import { createInstruments } from './instruments';
import { beginTrace, callerOf, insideRun, markFailed, startRunSpan, startSpan, type Traced } from './spans';

/** Where in which run something happens. */
export type Site = Traced & { agent: string; step: number };

type EventOf<Type> = Extract<RunEvent, { type: Type }>;

/** Callers and models can invent names, and every name would be a series of its own. */
const OTHER = '_OTHER';
const AGENT = 'gen_ai.agent.name';
const TOOL = 'gen_ai.tool.name';
const OPERATION = 'gen_ai.operation.name';
const RUN = 'gen_ai.conversation.id';

export class Telemetry {
  readonly #meters = createInstruments();

  constructor(private readonly agents: Catalog) {}

  /** The trace context for a run that came without one. Absent when it has one, or no SDK is registered. */
  begin(site: Site, runId: string): string | undefined {
    if (callerOf(site)) return undefined;
    return beginTrace(`start_run ${site.agent}`, { attributes: { [AGENT]: site.agent, [RUN]: runId } });
  }

  async modelCall<Reply extends ModelReply | ModelFault>(
    site: Site & { purpose?: string },
    runId: string,
    model: Model,
    generate: () => Promise<Reply>,
  ): Promise<Reply> {
    const labels = { [OPERATION]: 'chat', ...modelLabels(site.agent, model) };
    const attributes = { ...labels, [RUN]: runId, 'loopwright.purpose': site.purpose ?? 'step' };
    const { span, run } = open(site, `chat ${model.name}`, attributes, SpanKind.CLIENT);
    const began = performance.now();
    let errorType: string | undefined = 'exception';
    try {
      const reply = await run(generate);
      errorType = reply.kind === 'fault' ? reply.fault : undefined;
      if (reply.kind === 'reply') this.#describeReply(span, labels, model, reply);
      return reply;
    } finally {
      this.#meters.modelDuration.record(secondsSince(began), withError(labels, errorType));
      close(span, errorType);
    }
  }

  #describeReply(span: Span | undefined, labels: Attributes, model: Model, { message, finish, usage }: ModelReply) {
    const reason = finish === 'complete' && message.calls.length > 0 ? 'tool_calls' : FINISH_REASONS[finish];
    span?.setAttribute('gen_ai.response.finish_reasons', [reason]);
    if (!usage) return;
    span?.setAttributes(usageAttributes({ ...usage, usd: model.price?.(usage) }));
    this.#meters.modelTokens.record(usage.inputTokens, { ...labels, 'gen_ai.token.type': 'input' });
    this.#meters.modelTokens.record(usage.outputTokens, { ...labels, 'gen_ai.token.type': 'output' });
  }

  /** What a budget was charged, which includes estimates for attempts that reported nothing. */
  charged(agent: string, model: Model, { inputTokens, outputTokens, usd }: Spent): void {
    const labels = modelLabels(agent, model);
    this.#meters.tokens.add(inputTokens, { ...labels, 'gen_ai.token.type': 'input' });
    this.#meters.tokens.add(outputTokens, { ...labels, 'gen_ai.token.type': 'output' });
    this.#meters.cost.add(usd, labels);
  }

  /** One attempt at a tool call. `attempt` reports failure as a value. */
  async toolCall<Result>(
    site: Site & { tool: string; reconcile?: true },
    ids: { runId: string; callId: string },
    attempt: () => Promise<Result>,
    errorTypeOf: (result: Result) => string | undefined,
  ): Promise<Result> {
    const labels = { [AGENT]: site.agent, [TOOL]: site.tool };
    const { span, run } = open(site, `execute_tool ${site.tool}`, {
      ...labels,
      [OPERATION]: 'execute_tool',
      [RUN]: ids.runId,
      'gen_ai.tool.call.id': ids.callId,
      'gen_ai.tool.type': 'function',
      'loopwright.reconcile': site.reconcile,
    });
    const began = performance.now();
    const result = await run(attempt);
    const errorType = errorTypeOf(result);
    this.#meters.toolDuration.record(secondsSince(began), withError(labels, errorType));
    close(span, errorType);
    return result;
  }

  /** An agent's `verify` function, which may do real work with spans of its own. */
  async verification<Result>(site: Site, runId: string, check: () => Promise<Result>): Promise<Result> {
    const { span, run } = open(site, `verify ${site.agent}`, { [AGENT]: site.agent, [RUN]: runId });
    return run(check).finally(() => span?.end());
  }

  /** Must see each event once, so never during replay. */
  record(source: Source, event: RunEvent): void {
    const known = this.agents.get(source.agent);
    const agent = { [AGENT]: known?.name ?? OTHER };
    const { steps, toolCalls, asks } = this.#meters;
    if (event.type === 'model_replied' && (event.purpose === 'step' || event.purpose === 'closing'))
      steps.add(1, agent);
    if (event.type === 'tool_ended') {
      const tool = known?.tools.has(event.tool) ? event.tool : OTHER;
      toolCalls.add(1, { ...agent, [TOOL]: tool, 'loopwright.decision': event.decision });
    }
    if (event.type === 'run_ended') this.#recordRun(source, agent, event);
    // A sub-agent's requests are repeated by its root run, where people decide them.
    if (source.parentKey) return;
    if (event.type === 'request_opened') asks.add(1, { ...agent, 'loopwright.request.kind': event.kind });
    if (event.type === 'request_closed') this.#recordWait(source, agent, event);
  }

  #recordRun(source: Source, agent: Attributes, { status, reason, usage, asks, at }: EventOf<'run_ended'>): void {
    const outcome = status !== 'ok' ? status : usage.retries === 0 ? 'ok_first_pass' : 'ok_after_retry';
    const labels = { ...agent, 'loopwright.outcome': outcome, ...(reason && { 'loopwright.reason': reason }) };
    this.#meters.runs.add(1, labels);
    this.#meters.runDuration.record(usage.workingMs / 1000, labels);
    const attributes = {
      ...labels,
      [OPERATION]: 'invoke_agent',
      [RUN]: source.id,
      ...usageAttributes(usage),
      'loopwright.steps': usage.steps,
      'loopwright.tool_calls': usage.toolCalls,
      'loopwright.retries': usage.retries,
      'loopwright.asks': asks,
    };
    const startTime = new Date(at - usage.workingMs - usage.waitingMs);
    const span = startRunSpan(`invoke_agent ${agent[AGENT]}`, { attributes, startTime }, source);
    markFailed(span, status === 'failed' ? reason : undefined);
    // `at` is when the server handed out the task, which can be before the last quick read was done.
    span.end(new Date(Math.max(at, Date.now())));
  }

  #recordWait(source: Source, agent: Attributes, { requestId, decision, waitedMs, at }: EventOf<'request_closed'>) {
    const labels = { ...agent, 'loopwright.decision': decision };
    this.#meters.waitDuration.record(waitedMs / 1000, labels);
    const parent = insideRun(source);
    const attributes = { ...labels, [RUN]: source.id, 'loopwright.request.id': requestId };
    if (parent)
      startSpan('wait_for_person', { attributes, startTime: new Date(at - waitedMs) }, parent).end(new Date(at));
  }
}

/** Exports what the SDK still holds, so that a process may exit. The API itself has no way to ask for that. */
export async function flushTelemetry(): Promise<void> {
  type Provider = { getDelegate?(): Provider; forceFlush?(): Promise<void> };
  const tracing = trace.getTracerProvider() as Provider;
  const providers = [tracing.getDelegate?.() ?? tracing, metrics.getMeterProvider() as Provider];
  await Promise.allSettled(providers.map(async (provider) => provider.forceFlush?.()));
}

/** A span inside the run's, and a way to run code inside it. An untraced run gets neither span nor context. */
function open(site: Site, name: string, attributes: Attributes, kind = SpanKind.INTERNAL) {
  const parent = insideRun(site);
  const span = parent && startSpan(name, { kind, attributes: { ...attributes, 'loopwright.step': site.step } }, parent);
  return { span, run: <T>(work: () => T): T => (span ? context.with(trace.setSpan(parent, span), work) : work()) };
}

function close(span: Span | undefined, errorType: string | undefined): void {
  if (!span) return;
  markFailed(span, errorType);
  span.end();
}

const FINISH_REASONS = { complete: 'stop', cut: 'length', refused: 'content_filter' };

const secondsSince = (began: number): number => (performance.now() - began) / 1000;

const withError = (labels: Attributes, errorType?: string): Attributes =>
  errorType ? { ...labels, 'error.type': errorType } : labels;

const modelLabels = (agent: string, { name, provider }: Model): Attributes => ({
  [AGENT]: agent,
  'gen_ai.provider.name': provider,
  'gen_ai.request.model': name,
});

const usageAttributes = (usage: Partial<TokenUsage & Spent>): Attributes => ({
  'gen_ai.usage.input_tokens': usage.inputTokens,
  'gen_ai.usage.output_tokens': usage.outputTokens,
  'gen_ai.usage.cache_read.input_tokens': usage.cachedTokens,
  'gen_ai.usage.cache_creation.input_tokens': usage.cacheWriteTokens,
  'loopwright.usd': usage.usd,
});
