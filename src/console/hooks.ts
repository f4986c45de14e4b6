import { createContext } from 'preact';
import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import type { Right } from '../server/callers';
import type { Session } from '../server/schemas';
import { get } from './api';

export const SessionContext = createContext<Session>({ name: '', rights: [], namespace: '' });
export const useRight = (right: Right): boolean => useContext(SessionContext).rights.includes(right);

/** A value that is read again whenever the window or document fires `event`. */
export function useBrowser<T>(event: string, read: () => T): T {
  const [value, setValue] = useState(read);
  useEffect(() => {
    const update = () => setValue(read());
    addEventListener(event, update);
    update();
    return () => removeEventListener(event, update);
  }, [event]);
  return value;
}

export const useVisible = (): boolean => useBrowser('visibilitychange', () => !document.hidden);

export interface Loaded<T> {
  /** Kept when a later load fails. */
  data?: T;
  error?: string;
  reload(): void;
}

const RETRY_MS = 3000;
const PAUSE_MS = 400;

/** Loads a path, and again on `reload` or `everyMs`: one request at a time, and none from a hidden tab. */
export function useLoaded<T>(path: string | undefined, everyMs = Infinity): Loaded<T> {
  const [state, setState] = useState<{ path?: string; data?: T; error?: string }>({});
  const dueAt = useRef(0);
  const period = useRef(everyMs);
  period.current = everyMs;
  useEffect(() => {
    if (path === undefined) return;
    const leaving = new AbortController();
    let timer: number | undefined;
    async function tick(from: string) {
      if (Date.now() >= dueAt.current && (!document.hidden || timer === undefined)) {
        const began = Date.now();
        dueAt.current = Infinity;
        const outcome = await get<T>(from, leaving.signal).then(
          (data) => ({ data, error: undefined }),
          (error: Error) => ({ error: error.message }),
        );
        if (leaving.signal.aborted) return;
        setState((before) => ({ ...(before.path === from && before), path: from, ...outcome }));
        // What is slow to answer is asked less often.
        const wait = outcome.error ? RETRY_MS : Math.max(period.current, (Date.now() - began) * 4);
        dueAt.current = Math.min(dueAt.current, Date.now() + wait);
      }
      timer = window.setTimeout(() => tick(from), PAUSE_MS);
    }
    dueAt.current = 0;
    void tick(path);
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [path]);
  return { ...(state.path === path && state), reload: () => void (dueAt.current = 0) };
}

/** Runs one thing at a time for a button, and keeps what went wrong. */
export function useAction() {
  const [state, setState] = useState<{ busy?: boolean; error?: string }>({});
  async function run(action: () => Promise<unknown>): Promise<void> {
    if (state.busy) return;
    setState({ busy: true });
    try {
      await action();
      setState({});
    } catch (error) {
      setState({ error: (error as Error).message });
    }
  }
  return { ...state, run };
}

export function useTitle(title: string): void {
  useEffect(() => void (document.title = `${title} · Loopwright`), [title]);
}
