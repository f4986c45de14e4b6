import { isGrpcServiceError, NamespaceNotFoundError, WorkflowNotFoundError } from '@temporalio/client';
import { LoopwrightError } from '../errors';
import { oneLine } from '../text';

const UNAVAILABLE = 14;

export const unreachable = (address: string, cause: unknown): LoopwrightError =>
  new LoopwrightError(
    'unreachable',
    `Temporal cannot be reached at ${address} (${oneLine(String((cause as Error).message), 160)}). ` +
      'Start one with `loopwright dev`, or set TEMPORAL_ADDRESS.',
    { cause },
  );

export const noWorker = (taskQueue: string, also = ''): LoopwrightError =>
  new LoopwrightError(
    'no_worker',
    `No worker on the task queue "${oneLine(taskQueue, 200)}" answered${also}. Start one with \`loopwright worker <agents file>\`.`,
  );

export function grpcCodeOf(error: unknown): number | undefined {
  if (isGrpcServiceError(error)) return error.code;
  return (error as Error | undefined)?.cause ? grpcCodeOf((error as Error).cause) : undefined;
}

/** Puts Temporal's errors into our words, where we know a remedy. */
export function explain(error: unknown, address: string, runId?: string): unknown {
  // Calls that go straight to the service get its own words, and not the SDK's class.
  const missing = isGrpcServiceError(error) ? /^Namespace .* is not found/.exec(error.details)?.[0] : undefined;
  if (error instanceof NamespaceNotFoundError || missing) {
    return new LoopwrightError(
      'invalid_setup',
      `${missing ?? (error as Error).message}. Create it, or set TEMPORAL_NAMESPACE.`,
      {
        cause: error,
      },
    );
  }
  if (error instanceof WorkflowNotFoundError && runId !== undefined) {
    const message = `There is no run "${oneLine(runId, 200)}". Check the id and the namespace; ended runs are kept only for its retention.`;
    return new LoopwrightError('not_found', message, { cause: error });
  }
  return !(error instanceof LoopwrightError) && grpcCodeOf(error) === UNAVAILABLE ? unreachable(address, error) : error;
}
