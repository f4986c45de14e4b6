// One line for each event, for a terminal.
import type { RunEvent } from '../contract';
import { compact, counted, describeUsage, duration, tokensOf } from './amounts';
import { asLine, paint, type Tone, toneOf } from './terminal';

type Parts = { label: string; text?: string; detail?: string; tone?: Tone };

const LABEL_WIDTH = 10;

/** `source` names the run or sub-agent that the event is from, where the reader cannot take it for granted. */
export function eventLine(event: RunEvent, source = ''): string {
  const { label, text = '', detail, tone } = partsOf(event);
  return [
    paint('dim', `${new Date(event.at).toTimeString().slice(0, 8)} ${String(event.step).padStart(3)}`),
    paint(tone, asLine(label).padEnd(LABEL_WIDTH)),
    source && paint('cyan', `[${asLine(source)}]`),
    asLine(text),
    detail && paint('dim', `(${asLine(detail)})`),
  ]
    .filter(Boolean)
    .join(' ');
}

/** For `run.events()`: a sub-agent's lines are marked with its call, as in `[a3]`. */
export const runEventLine = (event: RunEvent & { runId: string }, rootId: string): string =>
  eventLine(event, event.runId.slice(rootId.length + 1));

const joined = (separator: string, ...parts: (string | false | undefined)[]) => parts.filter(Boolean).join(separator);

function partsOf(event: RunEvent): Parts {
  switch (event.type) {
    case 'run_started':
      return { label: 'started', text: event.agent, tone: 'bold' };
    case 'model_replied':
      return replyParts(event);
    case 'tool_ended':
      return toolParts(event);
    case 'attempt_failed':
      return { label: event.decision, text: `${event.of}: ${event.reason}`, tone: 'yellow' };
    case 'answer_checked':
      return { label: 'check', text: joined(': ', event.decision.replace('_', ' '), event.reason) };
    case 'progress_stalled':
      return { label: 'stalled', text: event.reason, detail: event.decision, tone: 'yellow' };
    case 'model_escalated':
      return { label: 'escalated', text: event.reason, tone: 'yellow' };
    case 'plan_changed': {
      const { goal, steps } = event.plan;
      const closed = steps.filter((step) => step.status !== 'open').length;
      return { label: 'plan', text: goal, detail: `${closed} of ${counted(steps.length, 'step')} closed` };
    }
    case 'child_started':
      return { label: 'sub-agent', text: `${event.callId} ${event.agent}` };
    case 'request_opened':
      return { label: 'waiting', text: `${event.requestId} ${event.summary}`, tone: 'yellow' };
    case 'request_closed': {
      const text = joined(' by ', event.requestId, event.by);
      const tone = event.decision === 'approved' ? 'green' : 'yellow';
      return { label: event.decision, text, detail: `after ${duration(event.waitedMs)}`, tone };
    }
    case 'message_received':
      return { label: 'message', text: event.by && `from ${event.by}` };
    case 'signal_refused':
      return { label: 'refused', text: event.reason, tone: 'yellow' };
    case 'run_ended':
      return {
        label: event.status,
        text: event.reason,
        detail: describeUsage(event.usage),
        tone: toneOf(event.status),
      };
    default:
      // A newer worker may know more kinds.
      return { label: (event satisfies never as RunEvent).type };
  }
}

const REPLIES = { call_tools: 'calls tools', answer: 'answers', unusable: 'gave an unusable reply', noted: '' };

function replyParts(event: Extract<RunEvent, { type: 'model_replied' }>): Parts {
  const said = event.text && `"${event.text}"`;
  return {
    label: event.purpose === 'step' ? 'model' : event.purpose,
    text: joined(': ', REPLIES[event.decision], event.reason ?? said),
    detail: joined(', ', event.model, `${compact(tokensOf(event))} tokens`, duration(event.durationMs)),
    tone: event.decision === 'unusable' ? 'yellow' : undefined,
  };
}

function toolParts(event: Extract<RunEvent, { type: 'tool_ended' }>): Parts {
  const { callId, summary, decision, preview, reason, resultSize, durationMs } = event;
  return {
    label: decision === 'done' ? 'tool' : decision,
    text: joined(' → ', `${callId} ${summary}`, preview ?? reason),
    detail: resultSize > 0 ? `${compact(resultSize)} chars, ${duration(durationMs)}` : undefined,
    tone: decision === 'done' || decision === 'cached' ? undefined : (toneOf(decision) ?? 'yellow'),
  };
}
