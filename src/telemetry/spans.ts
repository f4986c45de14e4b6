// Spans for a run that no one process sees whole. The id of its span follows from its key, so any worker can name it
// as a parent at any time, and the worker that sees the run end records it.
import { hash } from 'node:crypto';
import {
  context,
  type Context,
  isSpanContextValid,
  ROOT_CONTEXT,
  type Span,
  type SpanContext,
  type SpanOptions,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';

export const SCOPE = 'loopwright';

/** A run's place in a trace. */
export interface Traced {
  key: string;
  traceparent?: string;
}

const TRACEPARENT = /^(?!ff)[\da-f]{2}-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})/;

export function callerOf({ traceparent }: Pick<Traced, 'traceparent'>): SpanContext | undefined {
  const [, traceId, spanId = '', flags = ''] = (traceparent && TRACEPARENT.exec(traceparent)) || [];
  const caller = traceId && { traceId, spanId, traceFlags: Number.parseInt(flags, 16), isRemote: true };
  return caller && isSpanContextValid(caller) ? caller : undefined;
}

const spanIdOf = (key: string): string => hash('sha256', key).slice(0, 16);

/** Absent when the run is not traced. */
export function insideRun(run: Traced): Context | undefined {
  const caller = callerOf(run);
  return caller && trace.setSpanContext(context.active(), { ...caller, spanId: spanIdOf(run.key) });
}

export const startSpan = (name: string, options: SpanOptions, parent: Context): Span =>
  trace.getTracer(SCOPE).startSpan(name, options, parent);

/** Stands in for a caller that sent no trace, so that the SDK picks the trace's id and samples it once for the run. */
export function beginTrace(name: string, options: SpanOptions): string | undefined {
  const span = startSpan(name, options, ROOT_CONTEXT);
  span.end();
  const { traceId, spanId, traceFlags } = span.spanContext();
  return isSpanContextValid(span.spanContext()) ? `00-${traceId}-${spanId}-0${traceFlags & 1}` : undefined;
}

/** Starts the run's own span, under the id that its children have been naming. */
export function startRunSpan(name: string, options: SpanOptions, run: Traced & { parentKey?: string }): Span {
  const caller = callerOf(run);
  const above = caller && (run.parentKey ? { ...caller, spanId: spanIdOf(run.parentKey) } : caller);
  const span = startSpan(name, options, above ? trace.setSpanContext(ROOT_CONTEXT, above) : ROOT_CONTEXT);
  // The API has no way to choose an id. OpenTelemetry's SDK exports the very object that `spanContext` returns.
  if (span.isRecording()) Reflect.set(span.spanContext(), 'spanId', spanIdOf(run.key));
  return span;
}

/** The type only: the words of an error may hold content. */
export function markFailed(span: Span, errorType: string | undefined): void {
  if (errorType) span.setAttribute('error.type', errorType).setStatus({ code: SpanStatusCode.ERROR });
}
