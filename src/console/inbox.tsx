import { useEffect, useRef, useState } from 'preact/hooks';
import type { Inbox, PendingOnRun, Status } from '../server/schemas';
import { runPath } from './api';
import { count, plural } from './format';
import { type Loaded, useLoaded, useTitle } from './hooks';
import { Loading, Problem } from './parts';
import { RequestCard } from './request';

const PAGE = 10;

const keyOf = ({ runId, requestId, since }: PendingOnRun): string => JSON.stringify([runId, requestId, since]);

export function InboxPage({ inbox: { data, error, reload } }: { inbox: Loaded<Inbox> }) {
  useTitle(data?.total ? `Inbox (${count(data.total)})` : 'Inbox');
  useEffect(reload, []);
  const [room, setRoom] = useState(PAGE);
  // Cards stay once shown and new ones go last, so another request never slides under the pointer.
  const shown = useRef(new Map<string, PendingOnRun>()).current;
  const waiting = new Set(data?.requests.map(keyOf));
  let open = [...shown.keys()].filter((key) => waiting.has(key)).length;
  for (const request of data?.requests ?? []) {
    if (open >= room || shown.has(keyOf(request))) continue;
    shown.set(keyOf(request), request);
    open += 1;
  }
  return (
    <div class="narrow">
      <header class="title">
        <h1>Inbox</h1>
        {data?.total ? <p class="muted">{plural(data.total, 'request')} waiting, oldest first</p> : null}
      </header>
      <Problem message={error} />
      {!data && !error && <Loading />}
      {[...shown].map(([key, request]) => (
        <InboxCard key={key} listed={request} isListed={waiting.has(key)} onDecided={reload} />
      ))}
      {data?.total === 0 && (
        <div class="empty">
          <h2>Nothing is waiting</h2>
          <p>When an agent needs an approval, an answer or more budget, it shows up here.</p>
        </div>
      )}
      {waiting.size > open && (
        <button type="button" onClick={() => setRoom(room + PAGE)}>
          Show more
        </button>
      )}
    </div>
  );
}

/** The list may lag and leaves out large arguments, so each card asks its run. */
function InboxCard({ listed, isListed, onDecided }: { listed: PendingOnRun; isListed: boolean; onDecided(): void }) {
  const status = useLoaded<Status>(runPath(listed.runId));
  useEffect(() => void (isListed || status.reload()), [isListed]);
  return <RequestCard runId={listed.runId} listed={listed} status={status} onDecided={onDecided} linksToRun />;
}
