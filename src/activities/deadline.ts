const LONGEST_TIMER_MS = 2 ** 31 - 1;

export type Bounded<T> = { value: T } | { error: unknown } | { stopped: 'deadline' | 'interrupted' };

/** Runs `work` with a signal that fires at the deadline, or when `interrupt` does. */
export async function withDeadline<T>(
  ms: number | undefined,
  interrupt: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  const abort = () => controller.abort();
  const timer = setTimeout(abort, Math.min(ms ?? Infinity, LONGEST_TIMER_MS));
  if (interrupt?.aborted) abort();
  interrupt?.addEventListener('abort', abort);
  try {
    return await work(controller.signal);
  } finally {
    clearTimeout(timer);
    interrupt?.removeEventListener('abort', abort);
  }
}

/** Runs user code, which may throw anything or ignore its signal, and stops waiting for it when the signal fires. */
export const runBounded = <T>(
  ms: number,
  interrupt: AbortSignal | undefined,
  work: (signal: AbortSignal) => T | Promise<T>,
): Promise<Bounded<T>> =>
  withDeadline(
    ms,
    interrupt,
    (signal) =>
      new Promise((resolve) => {
        const stop = () => resolve({ stopped: interrupt?.aborted ? 'interrupted' : 'deadline' });
        if (signal.aborted) return stop();
        signal.addEventListener('abort', stop);
        (async () => work(signal))().then(
          (value) => resolve({ value }),
          (error: unknown) => resolve({ error }),
        );
      }),
  );

/** For user code that has no timeout of its own: instructions, `needsApproval`, `onWaiting`. */
export const HOOK_TIMEOUT_MS = 30_000;
