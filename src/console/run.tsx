import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import type { PendingRequest } from '../contract';
import type { Status } from '../server/schemas';
import { post, runPath } from './api';
import { ArtifactDialog, type OpenArtifact } from './artifact';
import { ContextChart, Gauges } from './charts';
import { useFeed } from './feed';
import { duration } from './format';
import { type Loaded, SessionContext, useAction, useLoaded, useRight, useTitle } from './hooks';
import { ArtifactsPanel, EffectsPanel, EndingPanel, PlanPanel, SubAgentsPanel } from './panels';
import { Badge, Dialog, Loading, Panel, Problem, RunLink } from './parts';
import { RequestCard } from './request';
import { Code, escapeUnseen, Text } from './text';
import { Timeline } from './timeline';

export function RunPage({ id, onDecided }: { id: string; onDecided(): void }) {
  useTitle(escapeUnseen(id));
  const [artifact, setArtifact] = useState<{ runId: string; id: string }>();
  const status = useLoaded<Status>(runPath(id));
  const feed = useFeed(id);
  const { data } = status;
  // Every query of an ended run makes a worker replay it.
  const mayChange = data !== undefined && (data.state !== 'ended' || data.partial);
  const latest = feed.events.at(-1)?.cursor;
  useEffect(() => void (mayChange && latest && status.reload()), [mayChange, latest, feed.ended]);
  useEffect(onDecided, [data?.pending.length ?? 0]);

  if (!data) return status.error ? <Problem message={status.error} /> : <Loading />;
  const open: OpenArtifact = (runId, artifactId) => setArtifact({ runId, id: artifactId });
  const own = feed.events.filter(({ runId }) => runId === id);
  const isLive = data.state !== 'ended';
  return (
    <div class="stack">
      <Heading id={id} status={data} />
      <Problem message={status.error ?? (data.partial ? undefined : feed.problem)} />
      {data.partial && (
        <p class="notice warn">
          No worker is up, so this is only what the run last published. Start one with <code>loopwright worker</code>.
        </p>
      )}
      <Gauges status={data} />
      <div class="columns">
        <div class="stack">
          <Requests id={id} status={status} onDecided={onDecided} />
          {!isLive && data.ending && <EndingPanel ending={data.ending} />}
          <Panel title="Timeline" note={isLive && !feed.problem && 'live'}>
            <Timeline id={id} feed={feed} open={open} />
            {isLive && feed.textProblem && (
              <p class="notice plain">
                <Text>{`No live text. ${feed.textProblem}`}</Text>
              </p>
            )}
            {isLive && <MessageForm id={id} />}
          </Panel>
        </div>
        <div class="stack">
          <ContextChart events={own} />
          {data.plan && <PlanPanel plan={data.plan} open={(artifactId) => open(id, artifactId)} />}
          {(!data.partial || data.effects.length > 0) && (
            <EffectsPanel effects={data.effects} total={data.totals.effects} />
          )}
          <SubAgentsPanel events={feed.events} />
          <ArtifactsPanel id={id} events={feed.events} open={open} />
        </div>
      </div>
      {artifact && <ArtifactDialog {...artifact} onClose={() => setArtifact(undefined)} />}
    </div>
  );
}

function Heading({ id, status: { agent, state, ending, usage, parent } }: { id: string; status: Status }) {
  const { temporalUi, namespace } = useContext(SessionContext);
  const mayCancel = useRight('approve') && state !== 'ended';
  return (
    <header class="title">
      <div>
        <h1>
          <Text>{agent}</Text> <Badge of={state === 'ended' ? (ending?.status ?? state) : state} />
        </h1>
        <p class="facts">
          <Code>{id}</Code>
          {parent && (
            <span>
              works for <RunLink id={parent} />
            </span>
          )}
          {usage.waitingMs >= 1000 && <span>waited {duration(usage.waitingMs)}</span>}
        </p>
      </div>
      <div class="actions">
        {temporalUi && (
          <a
            class="button"
            target="_blank"
            rel="noreferrer"
            href={`${temporalUi}/namespaces/${encodeURIComponent(namespace)}/workflows/${encodeURIComponent(id)}`}
          >
            Temporal UI ↗
          </a>
        )}
        {mayCancel && <CancelButton id={id} />}
      </div>
    </header>
  );
}

const RECEIPT_MS = 4000;

/** Settled cards stay until nothing waits, so that the next never takes another's place under the pointer. */
function Requests({ id, status, onDecided }: { id: string; status: Loaded<Status>; onDecided(): void }) {
  const shown = useRef(new Map<string, PendingRequest>()).current;
  const [, setCleared] = useState(0);
  const { pending = [], parent } = status.data ?? {};
  useEffect(() => {
    if (pending.length > 0) return;
    const timer = setTimeout(() => (shown.clear(), setCleared(Date.now())), RECEIPT_MS);
    return () => clearTimeout(timer);
  }, [pending.length > 0]);
  if (parent && pending.length > 0)
    return (
      <p class="notice warn">
        This sub-agent waits for a person. Decide in the <a href="#/">inbox</a>.
      </p>
    );
  for (const request of pending) shown.set(request.requestId, request);
  if (status.data?.state === 'ended') return null;
  return (
    <>
      {[...shown].map(([key, request]) => (
        <RequestCard key={key} runId={id} listed={request} status={status} onDecided={onDecided} />
      ))}
    </>
  );
}

function CancelButton({ id }: { id: string }) {
  const [stage, setStage] = useState<'idle' | 'asking' | 'sent'>('idle');
  const action = useAction();
  const cancel = () => post(runPath(id, '/cancel')).then(() => setStage('sent'));
  return (
    <>
      <button type="button" disabled={stage === 'sent'} onClick={() => setStage('asking')}>
        {stage === 'sent' ? 'Cancelling…' : 'Cancel run…'}
      </button>
      {stage === 'asking' && (
        <Dialog title="Cancel this run?" onClose={() => setStage('idle')}>
          <form>
            <p>It stops once writes in flight have settled. Nothing that it did is undone.</p>
            <Problem message={action.error} />
            <footer>
              <button type="button" class="danger" onClick={() => action.run(cancel)}>
                Cancel the run
              </button>
            </footer>
          </form>
        </Dialog>
      )}
    </>
  );
}

function MessageForm({ id }: { id: string }) {
  const action = useAction();
  if (!useRight('approve')) return null;
  async function send(form: HTMLFormElement) {
    await post(runPath(id, '/messages'), { text: new FormData(form).get('text') });
    form.reset();
  }
  return (
    <form
      class="message"
      onSubmit={(event) => {
        event.preventDefault();
        void action.run(() => send(event.currentTarget));
      }}
    >
      <Problem message={action.error} />
      <input
        name="text"
        aria-label="Message to the agent"
        placeholder="Tell the agent something"
        autocomplete="off"
        required
      />
      <button>Send</button>
    </form>
  );
}
