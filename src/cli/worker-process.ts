// A worker as the main job of this process: its signals, and Temporal's own logging.
import { IllegalStateError } from '@temporalio/common';
import { DefaultLogger, makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import { describeError, type Logger } from '../log';
import type { LoopwrightWorker } from '../worker';
import { EXIT, note, whenPipeCloses } from './output';

/** What a run's own events already tell, and answers that came too late to matter. */
const CHATTER = /^(Activity failed|Workflow failed|(Activity|Task|Query) not found)/;

/** Sends Temporal's warnings and errors to our log, and leaves signals to us. */
export function installRuntime(log: Logger): void {
  const logger = new DefaultLogger('WARN', ({ level, message, meta }) => {
    if (CHATTER.test(message)) return;
    const fields = { source: 'temporal', runId: meta?.workflowId, error: meta?.error && describeError(meta.error) };
    log[level === 'ERROR' ? 'error' : 'warn'](fields, message);
  });
  const filter = makeTelemetryFilterString({ core: 'WARN', other: 'ERROR' });
  try {
    Runtime.install({ logger, shutdownSignals: [], telemetryOptions: { logging: { filter, forward: {} } } });
  } catch (error) {
    // The agents file has installed a runtime of its own.
    if (!(error instanceof IllegalStateError)) throw error;
  }
}

/** `npm run` and `npx` pass on a Ctrl-C that the terminal has already sent to us. That echo must not force the stop. */
const ECHO_MS = 500;

export async function workUntilStopped(worker: LoopwrightWorker, onRunning: () => void): Promise<void> {
  let askedAt: number | undefined;
  const stop = () => {
    if (askedAt === undefined) {
      askedAt = performance.now();
      note('Stopping once the work in flight has finished. Press Ctrl-C again to stop at once.');
      worker.shutdown();
    } else if (performance.now() - askedAt > ECHO_MS) {
      note('Stopped at once. Other workers take the runs over; a write in flight may end as unknown.');
      process.exit(EXIT.interrupted);
    }
  };
  process.on('SIGINT', stop).on('SIGTERM', stop);
  // Losing the reader of the log is no reason to cut off a write.
  whenPipeCloses(() => {});
  const running = worker.run();
  onRunning();
  await running;
}
