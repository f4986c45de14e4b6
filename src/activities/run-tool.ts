// The tool activity: one attempt at one call, reported as a value. It never throws, and never retries the tool.
import { READ_ARTIFACT } from '../agents/built-ins';
import type { ReadyAgent } from '../agents/catalog';
import { isToolError, type Reconciled, type Tool } from '../agents/tool';
import { describeError } from '../log';
import { toMs } from '../loop/budget';
import { readArtifact } from '../loop/context';
import { callId } from '../loop/entries';
import type { ToolOutcome, ToolTask } from '../loop/tasks';
import { sensitiveValues } from '../mask';
import { type Arguments, readArguments, readCall } from './arguments';
import { unknownAgent } from './call-model';
import { type Bounded, runBounded } from './deadline';
import { type Host, type Job, requireStore, storeMishap } from './host';
import { knownIn } from './known';
import { contextFor } from './open-run';
import { needsApproval } from './plan-calls';
import { type Attempted, reportResult } from './tool-results';
import type { Transcript } from '../store/transcripts';

const DEFAULT_TIMEOUT_MS = 60_000;
/** A local activity holds up its workflow's signals and queries, so it may not take long. */
const QUICK_MS = 2000;

export async function runTool(host: Host, task: ToolTask, job: Job): Promise<ToolOutcome> {
  // This worker may have replaced one that the read killed, and a local activity would be retried without end.
  if (task.quick && host.startedAt > task.plannedAt) return { kind: 'deferred' };
  const agent = host.agents.get(task.agent);
  if (!agent) return unknownAgent(host, task.agent);
  const began = Date.now();
  let transcript: Transcript;
  let attempted: Attempted | ToolOutcome;
  try {
    requireStore(host, task.store);
    transcript = await host.transcripts.load(task.key, task.head ?? '');
    attempted = await attempt(host, job, agent, task, transcript);
  } catch (error) {
    return storeMishap(host, job, error);
  }
  if (!('ended' in attempted)) return attempted;
  // Arguments that a person edited are not in the transcript yet.
  const edited =
    task.approved && attempted.call && sensitiveValues(attempted.call.input, attempted.call.tool.sensitive);
  const known = knownIn(host, agent, transcript, edited);
  if ('thrown' in attempted)
    host.log.error(
      { runId: job.runId, tool: task.tool, error: describeError(attempted.thrown, known) },
      'A tool threw',
    );
  return reportResult(host, job, agent, task, attempted, { ms: Date.now() - began, known });
}

async function attempt(
  host: Host,
  job: Job,
  agent: ReadyAgent,
  task: ToolTask,
  transcript: Transcript,
): Promise<Attempted | ToolOutcome> {
  const stored = transcript.lastReply?.calls[task.index ?? -1];
  const read = await (stored ? readCall(agent, stored) : readArguments(agent, task.tool, task.input));
  // Nothing that goes wrong here can tell what became of an earlier attempt.
  const refuse = (message: string): Attempted => ({ ended: task.reconcile ? 'threw' : 'declined', message });
  if (typeof read === 'string') return refuse(read);
  if (task.tool === READ_ARTIFACT) return fetchArtifact(host, agent, transcript, read);

  const tool = read.tool.definition;
  const redeployed = host.startedAt > task.plannedAt && !task.approved && !task.reconcile;
  const changed = !tool || (tool.effect === 'write') !== (task.write ?? false);
  if (changed || (redeployed && (await needsApproval(host, job, agent, transcript, read)))) {
    return refuse('The tool changed since this call was made. Call it again.');
  }

  // The run may already have been told that this write did not happen, and have made it again.
  if (task.write && !task.reconcile && (await job.isAwaited?.()) === false)
    return { kind: 'not_started', reason: 'Temporal did not confirm that the write is still wanted.' };

  const ownTimeout = toMs(tool.timeout ?? DEFAULT_TIMEOUT_MS);
  const timeout = Math.min(ownTimeout, task.timeLeft ?? Infinity, task.quick ? QUICK_MS : Infinity);
  const idempotencyKey = task.idempotencyKey ?? `${task.key}-${callId(task.call)}`;
  // Cancellation and shutdown never abort a write that has started: that would make its outcome unknown.
  const run = () =>
    runBounded(timeout, task.write ? undefined : job.signal, async (signal) => {
      const call = {
        idempotencyKey,
        signal,
        context: await contextFor(agent, read.tool, transcript.opening),
        runId: job.runId,
      };
      return task.reconcile ? tool.reconcile?.(read.value, call) : tool.run(read.value, call);
    });
  const ran = await host.telemetry.toolCall(task, { runId: job.runId, callId: callId(task.call) }, run, errorTypeOf);
  if ('stopped' in ran && ran.stopped === 'interrupted')
    return { kind: 'not_started', reason: 'The read was interrupted.' };
  if ('stopped' in ran && task.quick && timeout === QUICK_MS) {
    host.slowTools.add(`${agent.name} ${task.tool}`);
    return { kind: 'deferred', slow: true };
  }
  const unexpected = 'error' in ran && !isToolError(ran.error) && { thrown: ran.error };
  return {
    ...(task.reconcile ? readReconciliation(ran, tool) : readRun(ran, tool, timeout)),
    ...unexpected,
    call: read,
  };
}

function readRun(ran: Bounded<unknown>, tool: Tool, timeout: number): Attempted {
  if ('value' in ran) return { ended: 'returned', output: ran.value, view: tool.view };
  if ('stopped' in ran) return { ended: 'threw', message: `The tool timed out after ${timeout} ms.` };
  if (isToolError(ran.error)) return { ended: 'declined', message: ran.error.message, retryable: ran.error.retryable };
  return { ended: 'threw', message: 'The tool failed unexpectedly.' };
}

function readReconciliation(ran: Bounded<unknown>, tool: Tool): Attempted {
  if (!('value' in ran)) return { ended: 'threw', message: 'reconcile failed.', retryable: true };
  const found = ran.value as Reconciled | undefined;
  const { outcome, output } = typeof found === 'string' ? { outcome: found, output: undefined } : (found ?? {});
  if (outcome === 'done') return { ended: 'returned', output, view: output === undefined ? undefined : tool.view };
  if (outcome === 'failed')
    return { ended: 'declined', message: 'The call was lost, and a look-up showed that it did not happen.' };
  return { ended: 'threw', message: 'reconcile could not tell.' };
}

function errorTypeOf(ran: Bounded<unknown>): string | undefined {
  if ('stopped' in ran) return ran.stopped === 'deadline' ? 'timeout' : 'interrupted';
  return 'error' in ran ? (isToolError(ran.error) ? 'tool_error' : 'exception') : undefined;
}

async function fetchArtifact(
  host: Host,
  agent: ReadyAgent,
  transcript: Transcript,
  call: Arguments,
): Promise<Attempted> {
  const { id, ...query } = call.value as { id: string; offset?: number; search?: string };
  const whole = await host.transcripts.artifact(transcript, id);
  if (whole === undefined) return { ended: 'declined', message: 'This run has no artifact with that id.', call };
  return { ended: 'returned', output: readArtifact(whole, query, agent.compaction.resultChars), call };
}
