import type { ComponentChildren } from 'preact';
import type { StreamedEvent } from '../server/schemas';
import type { OpenArtifact } from './artifact';
import type { Feed } from './feed';
import { count, duration, plural, words } from './format';
import { useAction } from './hooks';
import { Badge, Loading, Problem, RunLink, toneOf } from './parts';
import { Code, escapeUnseen, Text } from './text';

const PLANNING = ['set_plan', 'update_plan'];

interface Props {
  id: string;
  feed: Feed;
  open: OpenArtifact;
}

export function Timeline({ id, feed, open }: Props) {
  const { events, writing, problem } = feed;
  const earlier = useAction();
  if (events.length === 0 && writing.size === 0)
    return problem ? <p class="empty">No events could be read.</p> : <Loading />;
  return (
    <div class="scroller" tabIndex={0} role="group" aria-label="Events">
      <ol class="timeline">
        {feed.hasEarlier && (
          <li class="earlier" aria-busy={earlier.busy}>
            <Problem message={earlier.error} />
            <button type="button" onClick={() => earlier.run(() => feed.loadEarlier())}>
              Show earlier events
            </button>
          </li>
        )}
        {events.map((event, index) => {
          // The plan's own event says it better.
          if (event.type === 'tool_ended' && event.decision === 'done' && PLANNING.includes(event.tool)) return null;
          const isOwn = event.runId === id;
          const opensStep = isOwn && event.type === 'model_replied' && events[index - 1]?.step !== event.step;
          return (
            <Row key={`${event.seq} ${event.runId}`} event={event} isOwn={isOwn} opensStep={opensStep} open={open} />
          );
        })}
        {[...writing].map(([runId, text]) => (
          <li key={runId} class={`busy writing ${runId === id ? '' : 'nested'}`}>
            <span class="step" />
            <div>
              <p class="line">
                <b>The model is writing</b>
              </p>
              <Text>{text}</Text>
            </div>
          </li>
        ))}
      </ol>
    </div>
  );
}

function Row({
  event,
  isOwn,
  opensStep,
  open,
}: {
  event: StreamedEvent;
  isOwn: boolean;
  opensStep: boolean;
  open: OpenArtifact;
}) {
  const { title, outcome, figures, said, code, result } = describe(event);
  // The calls that a reply asked for have rows of their own.
  const reason = 'reason' in event && !('purpose' in event && event.decision === 'call_tools') && event.reason;
  return (
    <li class={`${toneOf(outcome)} ${isOwn ? '' : 'nested'}`}>
      <span class="step">{opensStep && event.step}</span>
      <div>
        <p class="line">
          <b>{title}</b>
          {outcome && <Badge of={outcome} />}
          <span class="figures" title={new Date(event.at).toLocaleString()}>
            {figures ?? new Date(event.at).toLocaleTimeString()}
          </span>
        </p>
        {said && <Text>{said}</Text>}
        {code && <Code>{code}</Code>}
        {reason && (
          <p class="muted">
            <Text>{reason}</Text>
          </p>
        )}
        {result && event.type === 'tool_ended' && (
          <button
            type="button"
            class="result"
            title={`Open the artifact ${escapeUnseen(event.callId)}`}
            onClick={() => open(event.runId, event.callId)}
          >
            <Code>{result}</Code>
          </button>
        )}
      </div>
    </li>
  );
}

const Call = ({ tool, summary }: { tool: string; summary: string }) => (
  <>
    <Code>{tool}</Code>
    <span class="verb">
      <Code>{summary.startsWith(tool) ? summary.slice(tool.length) : ` ${summary}`}</Code>
    </span>
  </>
);

interface Description {
  title: ComponentChildren;
  outcome?: string;
  figures?: string;
  said?: string;
  code?: string;
  result?: string;
}

const PURPOSES = { step: 'Model', summary: 'Summary of earlier steps', closing: 'Closing words', critic: 'Critic' };

function describe(event: StreamedEvent): Description {
  switch (event.type) {
    case 'run_started':
      return { title: <Text>{`Started ${event.agent}`}</Text> };
    case 'model_replied':
      return {
        title: (
          <>
            {PURPOSES[event.purpose]}{' '}
            <span class="verb">
              <Text>{event.model}</Text>
            </span>
          </>
        ),
        outcome: event.decision === 'unusable' ? event.decision : undefined,
        figures: `${count(event.inputTokens)} in · ${count(event.outputTokens)} out · ${duration(event.durationMs)}`,
        said: event.text,
      };
    case 'tool_ended':
      return {
        title: <Call tool={event.tool} summary={event.summary} />,
        outcome: event.decision,
        figures: `${plural(event.resultSize, 'char')} · ${duration(event.durationMs)}`,
        result: event.preview,
      };
    case 'attempt_failed':
      return { title: <Text>{`An attempt failed: ${event.of}`}</Text>, outcome: event.decision };
    case 'answer_checked':
      return { title: 'Answer', outcome: event.decision };
    case 'progress_stalled':
      return { title: 'No progress', outcome: event.decision };
    case 'plan_changed': {
      const { steps } = event.plan;
      return {
        title: 'Plan',
        figures: `${steps.filter(({ status }) => status !== 'open').length} of ${steps.length} steps closed`,
      };
    }
    case 'child_started':
      return {
        title: (
          <>
            <Text>{`Handed to ${event.agent}`}</Text> <RunLink id={event.run} />
          </>
        ),
      };
    case 'request_opened':
      return { title: 'Asked a person', code: event.summary };
    case 'request_closed':
      return {
        title: <Text>{event.by ?? 'The request'}</Text>,
        outcome: event.decision,
        figures: `after ${duration(event.waitedMs)}`,
      };
    case 'message_received':
      return { title: <Text>{event.by ? `Message from ${event.by}` : 'Message'}</Text> };
    case 'run_ended':
      return { title: 'Ended', outcome: event.status };
    default:
      return { title: words(event.type).replace(/^./, (first) => first.toUpperCase()) };
  }
}
