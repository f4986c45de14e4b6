// The worker's log of runs. A healthy run takes a line for each step and one for its end.
import type { RunEvent } from '../contract';
import type { Logger } from '../log';
import type { Source } from '../loop/views';
import { maskText } from '../mask';
import { callerOf } from './spans';

export function logEvent(log: Logger, source: Source, event: RunEvent): void {
  const { type, seq: _seq, at: _at, ...details } = event;
  const fields: Record<string, unknown> = { runId: source.id, agent: source.agent, ...details };
  if (source.traceparent) fields.trace_id = callerOf(source)?.traceId;
  // Events keep who decided as it was given, which is often an e-mail address.
  if ('by' in event && event.by) fields.by = maskText(event.by);
  if (type === 'model_replied') fields.context = undefined;
  log[levelOf(event)](fields, type);
}

function levelOf(event: RunEvent): keyof Logger {
  switch (event.type) {
    case 'model_replied':
    case 'request_opened':
    case 'request_closed':
    case 'message_received':
    case 'model_escalated':
      return 'info';
    case 'attempt_failed':
    case 'progress_stalled':
    case 'signal_refused':
      return 'warn';
    case 'tool_ended':
      return event.decision === 'unknown' ? 'error' : ['failed', 'invalid'].includes(event.decision) ? 'warn' : 'debug';
    case 'answer_checked':
      return event.decision === 'accepted' ? 'debug' : 'warn';
    case 'run_ended':
      return event.status === 'failed' ? 'error' : event.status === 'incomplete' ? 'warn' : 'info';
    case 'run_started':
    case 'child_started':
    case 'plan_changed':
      return 'debug';
  }
}
