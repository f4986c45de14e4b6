import { useState } from 'preact/hooks';
import type { Artifact } from '../server/schemas';
import { runPath, withQuery } from './api';
import { useLoaded } from './hooks';
import { Dialog, Loading, Problem } from './parts';
import { Code } from './text';

export type OpenArtifact = (runId: string, id: string) => void;

const PAGE_CHARS = 20_000;

export function ArtifactDialog({ runId, id, onClose }: { runId: string; id: string; onClose(): void }) {
  const [{ offset, search }, goTo] = useState({ offset: 0, search: '' });
  const path = runPath(runId, `/artifacts/${encodeURIComponent(id)}`);
  const { data, error } = useLoaded<Artifact>(withQuery(path, { offset, search, limit: PAGE_CHARS }));
  const next = data?.nextOffset;
  const place = data?.matches
    ? `${data.matches.length}${next ? '+' : ''} found`
    : data &&
      `Characters ${offset.toLocaleString('en')} to ${(next ?? data.size).toLocaleString('en')} of ${data.size.toLocaleString('en')}`;
  return (
    <Dialog title={`Artifact ${id}`} onClose={onClose}>
      <form
        class="reader"
        onSubmit={(event) => {
          event.preventDefault();
          goTo({ offset: 0, search: String(new FormData(event.currentTarget).get('search')) });
        }}
      >
        <input name="search" type="search" aria-label="Find in the artifact" placeholder="Find, then press Enter" />
        <Problem message={error} />
        <div class="artifact" tabIndex={0} role="group" aria-label="Text">
          {data ? <Code>{data.text}</Code> : !error && <Loading />}
        </div>
        <footer>
          <span class="muted">{place}</span>
          <button
            type="button"
            disabled={offset === 0}
            onClick={() => goTo({ search, offset: search ? 0 : Math.max(0, offset - PAGE_CHARS) })}
          >
            Back
          </button>
          <button type="button" disabled={!next} onClick={() => goTo({ search, offset: next ?? 0 })}>
            Next
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
