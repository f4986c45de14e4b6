// The activities that run an agent's own functions: `verify` and `onWaiting`.
import type { Verification } from '../agents/agent';
import { describeError } from '../log';
import { toMs } from '../loop/budget';
import type { NotifyTask, VerifyOutcome, VerifyTask } from '../loop/tasks';
import { sensitiveValues } from '../mask';
import { clip } from '../text';
import { unknownAgent } from './call-model';
import { HOOK_TIMEOUT_MS, runBounded } from './deadline';
import { type Host, type Job, requireStore, storeMishap } from './host';
import { knownFor, knownIn } from './known';
import { parseOpening } from './open-run';
import type { Transcript } from '../store/transcripts';

const DEFAULT_VERIFY_TIMEOUT = '5m';

export async function verify(host: Host, task: VerifyTask, job: Job): Promise<VerifyOutcome> {
  const agent = host.agents.get(task.agent);
  if (!agent) return unknownAgent(host, task.agent);
  let transcript: Transcript;
  try {
    requireStore(host, task.store);
    transcript = await host.transcripts.load(task.key, task.head ?? '');
  } catch (error) {
    return storeMishap(host, job, error);
  }
  const { verify: check, verifyTimeout = DEFAULT_VERIFY_TIMEOUT } = agent.definition;
  const runCheck = () =>
    runBounded(Math.min(toMs(verifyTimeout), task.timeLeft ?? Infinity), job.signal, async (signal) => {
      const run = await parseOpening(agent, transcript.opening);
      if (typeof check !== 'function' || typeof run === 'string')
        throw new Error('The agent changed since the run began');
      return objectionIn(await check(task.output, { ...run, effects: task.effects, runId: job.runId, signal }));
    });
  const ran = await host.telemetry.verification(task, job.runId, runCheck);
  if ('value' in ran) return { kind: 'verified', objection: ran.value };
  if ('stopped' in ran && ran.stopped === 'interrupted')
    return { kind: 'not_started', reason: 'The check was interrupted.' };
  const known = knownIn(host, agent, transcript, sensitiveValues(task.output, agent.sensitive.output));
  host.log.error(
    { runId: job.runId, error: 'error' in ran ? describeError(ran.error, known) : 'It timed out.' },
    'verify failed',
  );
  return { kind: 'verify_threw' };
}

function objectionIn(verdict: Verification): string | undefined {
  const { ok, reason } =
    typeof verdict === 'string'
      ? { ok: false, reason: verdict }
      : typeof verdict === 'boolean'
        ? { ok: verdict }
        : (verdict ?? {});
  if (typeof ok !== 'boolean')
    throw new Error('verify must return true, false, a string that says what is wrong, or { ok, reason }');
  return ok ? undefined : clip(reason || 'No reason was given.', 4000);
}

/** Throws, without the hook's own words, so that Temporal tries again. The request stays pending either way. */
export async function notify(host: Host, { agent, runId, request, key, head }: NotifyTask, job: Job): Promise<void> {
  const onWaiting = host.agents.get(agent)?.definition.onWaiting;
  const ran = await runBounded(HOOK_TIMEOUT_MS, job.signal, () => onWaiting?.({ ...request, runId }));
  if ('value' in ran) return;
  const asker = host.agents.get(request.agent);
  const own = sensitiveValues(request.input, asker?.tools.get(request.tool ?? '')?.sensitive ?? new Set());
  const known = await knownFor(host, { agent: request.agent, key, head }, own);
  const error = 'error' in ran ? describeError(ran.error, known) : 'It timed out or was interrupted.';
  host.log.error({ runId, requestId: request.requestId, error }, 'onWaiting failed');
  throw new Error('onWaiting failed; the worker log has the cause');
}
