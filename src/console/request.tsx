// One thing that waits for a person.
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Decision, PendingRequest } from '../contract';
import type { Decided, Status } from '../server/schemas';
import { DecisionForm } from './decision';
import { LIMIT_LABELS, words } from './format';
import { type Loaded, useRight } from './hooks';
import { Badge, Loading, Problem, RunLink, When } from './parts';
import { Code, holdsUnseen, Text, Value } from './text';

interface Props {
  runId: string;
  listed: PendingRequest;
  status: Loaded<Status>;
  onDecided(): void;
  linksToRun?: boolean;
}

export function RequestCard({ runId, listed, status, onDecided, linksToRun }: Props) {
  const [own, setOwn] = useState<{ receipt: Decided; edit: unknown }>();
  const mayDecide = useRight('approve');
  const isThis = ({ requestId }: { requestId: string }) => requestId === listed.requestId;
  const request = status.data?.pending.find(isThis);
  // What was on show stays, so that the card keeps its place once it is settled.
  const seen = useRef(request);
  seen.current = request ?? seen.current;
  const outcome = status.data?.decided.find(isThis) ?? own?.receipt;
  const settled = outcome !== undefined || (status.data !== undefined && !request);
  const isWhole = request?.tool === undefined || request.input !== undefined;
  // It keeps its height too, or the next card's buttons would move up to where the pointer is.
  const card = useRef<HTMLElement>(null);
  const height = useRef<number>(undefined);
  if (settled) height.current ??= card.current?.offsetHeight;
  function decided(receipt: Decided, edit: unknown) {
    setOwn({ receipt, edit });
    status.reload();
    onDecided();
  }
  return (
    <article
      ref={card}
      style={{ minHeight: `${height.current ?? 0}px` }}
      class={`panel request ${settled ? 'settled' : ''}`}
      aria-label={`Request ${listed.requestId}`}
    >
      <Heading request={listed} runId={linksToRun ? runId : undefined} />
      <Problem message={status.error} />
      {seen.current ? <Details request={seen.current} /> : !status.data && !status.error && <Loading />}
      {own?.edit !== undefined && (
        <div class="details">
          <div>
            <h3>As you edited them</h3>
            <Value value={own.edit} />
          </div>
        </div>
      )}
      {settled ? (
        <Outcome outcome={outcome} takesFocus={own !== undefined} />
      ) : !isWhole ? (
        <p class="notice warn">No worker is up to show these arguments. Start one, then reload this page.</p>
      ) : request && mayDecide ? (
        <DecisionForm runId={runId} request={request} limits={status.data?.limits ?? {}} onDecided={decided} />
      ) : (
        request && <footer class="muted">Deciding needs the approve right.</footer>
      )}
    </article>
  );
}

const STOPS: Record<string, string> = {
  needs_input: 'has a question',
  effect_unknown: 'does not know whether a write happened',
  no_progress: 'is making no progress',
  model_unavailable: 'cannot reach its model',
  tool_failed: 'stopped: a tool failed',
  rejected: 'stopped after a rejection',
  unverified: 'could not verify its answer',
};

function Heading({ request, runId }: { request: PendingRequest; runId?: string }) {
  const { agent, kind, tool = '', reason = '', limit, since, expiresAt } = request;
  const stop = limit
    ? `is out of budget: ${LIMIT_LABELS[limit].toLowerCase()}`
    : (STOPS[reason] ?? `stopped: ${words(reason)}`);
  return (
    <header>
      <h2>
        <Text>{agent}</Text> <span class="verb">{kind === 'tool' ? 'wants to call' : stop}</span>{' '}
        {kind === 'tool' && <Code>{tool}</Code>}
      </h2>
      <p class="facts">
        {runId && <RunLink id={runId} />}
        <span>
          asked <When time={since} />
        </span>
        {expiresAt && (
          <span>
            expires <When time={expiresAt} />
          </span>
        )}
      </p>
    </header>
  );
}

function Details({ request: { kind, tool, input, reason, missing = [], nextStep } }: { request: PendingRequest }) {
  return (
    <div class="details">
      {kind === 'tool' && (
        <div>
          <h3>The model’s reason</h3>
          <blockquote>{reason ? <Text>{reason}</Text> : <span class="muted">It gave none.</span>}</blockquote>
        </div>
      )}
      {missing.length > 0 && (
        <div>
          <h3>Missing</h3>
          <ul class="bullets">
            {missing.map((item) => (
              <li>
                <Text>{item}</Text>
              </li>
            ))}
          </ul>
        </div>
      )}
      {nextStep && (
        <div>
          <h3>Next step</h3>
          <Text>{nextStep}</Text>
        </div>
      )}
      {input !== undefined && (
        <div class="arguments">
          <h3>{kind === 'tool' ? 'The model’s arguments' : <Text>{`The call to ${tool}`}</Text>}</h3>
          <Value value={input} />
          {holdsUnseen(input) && (
            <p class="notice warn">These arguments hold invisible characters, marked by their codes.</p>
          )}
        </div>
      )}
    </div>
  );
}

function Outcome({ outcome, takesFocus }: { outcome?: Decision | Decided; takesFocus: boolean }) {
  const line = useRef<HTMLParagraphElement>(null);
  // The button that had the focus is gone.
  useEffect(() => void (takesFocus && line.current?.focus({ preventScroll: true })), [takesFocus]);
  return (
    <p class="outcome" role="status" tabIndex={-1} ref={line}>
      {!outcome ? (
        'This request no longer waits.'
      ) : 'queued' in outcome ? (
        <>
          <Badge of="queued" /> No worker is up. The run takes your decision when one is back.
        </>
      ) : (
        <>
          <Badge of={outcome.decision} /> {outcome.by && <Text>{`by ${outcome.by}`}</Text>} <When time={outcome.at} />
        </>
      )}
    </p>
  );
}
