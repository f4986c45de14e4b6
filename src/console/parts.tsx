// Small pieces that every page uses.
import type { ComponentChildren } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { relative, words } from './format';
import { Code, Text } from './text';

const TONES = {
  good: ['ok', 'done', 'approved', 'accepted'],
  busy: ['running', 'queued'],
  warn: ['waiting', 'incomplete', 'expired', 'retry', 'fallback', 'wait', 'warn', 'sent_back', 'duplicate', 'invalid'],
  bad: ['failed', 'unknown', 'rejected', 'terminated', 'stop', 'stopped', 'unusable'],
};

export const toneOf = (outcome = ''): string =>
  Object.entries(TONES).find(([, outcomes]) => outcomes.includes(outcome))?.[0] ?? 'plain';

export const Badge = ({ of }: { of: string }) => <span class={`badge ${toneOf(of)}`}>{words(of)}</span>;

export const When = ({ time }: { time: string | number }) => (
  <time dateTime={new Date(time).toISOString()} title={new Date(time).toLocaleString()}>
    {relative(time)}
  </time>
);

export const runLink = (id: string): string => `#/runs/${encodeURIComponent(id)}`;

export const RunLink = ({ id }: { id: string }) => (
  <a href={runLink(id)}>
    <Code>{id}</Code>
  </a>
);

export const Problem = ({ message }: { message?: string }) =>
  message ? (
    <p class="notice bad" role="alert">
      <Text>{message}</Text>
    </p>
  ) : null;

export const Loading = () => (
  <p class="empty" role="status">
    Loading…
  </p>
);

export function Panel({
  title,
  note,
  children,
}: {
  title: string;
  note?: string | false;
  children: ComponentChildren;
}) {
  return (
    <section class="panel" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {note && <span class="muted">{note}</span>}
      </header>
      {children}
    </section>
  );
}

/** The browser's own modal, which holds the focus, gives it back, and closes on Escape. */
export function Dialog({ title, onClose, children }: { title: string; onClose(): void; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} class="panel" aria-label={title} onClose={onClose}>
      <header>
        <h2>
          <Text>{title}</Text>
        </h2>
        <button type="button" onClick={() => dialog.current?.close()}>
          Close
        </button>
      </header>
      {children}
    </dialog>
  );
}
