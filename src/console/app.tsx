import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import type { Inbox, Session } from '../server/schemas';
import { type ApiError, get, heldToken, holdToken, SIGNED_OUT } from './api';
import { count } from './format';
import { SessionContext, useAction, useBrowser, useLoaded, useTitle } from './hooks';
import { InboxPage } from './inbox';
import { Problem } from './parts';
import { RunPage } from './run';
import { RunsPage } from './runs';
import { Text } from './text';

const Brand = () => (
  <span class="brand">
    <img src={new URL('icon.svg', import.meta.url).href} alt="" width="24" height="24" />
    <span>Loopwright</span>
  </span>
);

export function App() {
  const [state, setState] = useState<{ session?: Session; problem?: string }>();
  useEffect(() => {
    addEventListener(SIGNED_OUT, () => setState({}));
    get<Session>('session').then(
      (session) => setState({ session }),
      (error: ApiError) => setState(error.status === 401 ? {} : { problem: error.message }),
    );
  }, []);
  if (!state) return null;
  if (!state.session) return <SignIn problem={state.problem} onSession={(session) => setState({ session })} />;
  return (
    <SessionContext.Provider value={state.session}>
      <Shell />
    </SessionContext.Provider>
  );
}

function SignIn({ problem, onSession }: { problem?: string; onSession(session: Session): void }) {
  useTitle('Sign in');
  const action = useAction();
  async function signIn(form: FormData) {
    holdToken(String(form.get('token')).trim(), { remember: form.has('remember') });
    try {
      onSession(await get<Session>('session'));
    } catch (error) {
      holdToken(undefined);
      throw (error as ApiError).status > 401 || (error as ApiError).status === 0
        ? error
        : new Error('That token is not valid.');
    }
  }
  return (
    <main class="sign-in">
      <form
        class="panel"
        onSubmit={(event) => {
          event.preventDefault();
          void action.run(() => signIn(new FormData(event.currentTarget)));
        }}
      >
        <h1>
          <Brand />
        </h1>
        <p class="muted">Your decisions are recorded under your token’s name.</p>
        <label>
          Token
          <input name="token" type="password" autocomplete="current-password" required autofocus />
        </label>
        <label class="choice">
          <input name="remember" type="checkbox" /> Stay signed in on this device
        </label>
        <Problem message={action.error ?? problem} />
        <button class="primary">Sign in</button>
      </form>
    </main>
  );
}

function Shell() {
  const { name, rights, namespace } = useContext(SessionContext);
  const hash = useBrowser('hashchange', () => location.hash);
  const [, page, id, query] = /^#\/(runs)(?:\/([^?]+))?(\?.*)?$/.exec(hash) ?? [];
  const reads = rights.includes('read');
  // The inbox reads every open run. Where only its count shows, the page itself goes first.
  const [counts, setCounts] = useState(false);
  useEffect(() => void setTimeout(() => setCounts(true), 1500), []);
  const inbox = useLoaded<Inbox>(reads && (counts || !page) ? 'pending' : undefined, page ? 10_000 : 2000);
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [page, id]);
  return (
    <>
      <header class="top">
        <Brand />
        <nav aria-label="Pages">
          <a href="#/" aria-current={page ? undefined : 'page'}>
            Inbox{inbox.data?.total ? <span class="count">{count(inbox.data.total)}</span> : null}
          </a>
          <a href="#/runs" aria-current={page ? 'page' : undefined}>
            Runs
          </a>
        </nav>
        <span class="who" title={`Rights in the namespace ${namespace}: ${rights.join(', ')}`}>
          <Text>{name}</Text>
        </span>
        {heldToken() && (
          <button type="button" class="quiet" onClick={signOut}>
            Sign out
          </button>
        )}
      </header>
      <main ref={main} tabIndex={-1}>
        {!reads ? (
          <Problem message={`The console needs the read right, which ${name} lacks.`} />
        ) : id ? (
          <RunPage key={id} id={decodeId(id)} onDecided={inbox.reload} />
        ) : page ? (
          <RunsPage query={new URLSearchParams(query)} />
        ) : (
          <InboxPage inbox={inbox} />
        )}
      </main>
    </>
  );
}

/** Unlike `decodeURIComponent`, this takes a stray `%` in a hand-written link as itself. */
const decodeId = (id: string): string =>
  new URLSearchParams(`id=${id.replace(/[+&]/g, encodeURIComponent)}`).get('id') ?? id;

function signOut(): void {
  holdToken(undefined);
  location.reload();
}
