// Turns what a tool did into a report small enough for history. Nothing here may change the outcome.
import type { ReadyAgent } from '../agents/catalog';
import { describeError } from '../log';
import { presentResult } from '../loop/context';
import { MAX } from '../loop/limits';
import type { ToolOutcome, ToolReport, ToolTask } from '../loop/tasks';
import { type Known, maskedLine } from '../mask';
import { clip } from '../text';
import type { Arguments } from './arguments';
import { type Host, type Job, persist, storeMishap } from './host';
import { jsonOf } from './json';
import { fingerprintResult } from './novelty';
import type { StoredResult } from '../store/transcripts';

export type Attempted = { call?: Arguments; thrown?: unknown } & (
  | { ended: 'returned'; output: unknown; view?: (output: unknown) => unknown }
  | { ended: 'declined' | 'threw'; message: string; retryable?: boolean }
);

/** Longer results go to the store. Shorter ones pass through history twice, on the way to the next model call. */
const INLINE_CHARS = 400;
/** An inline result is there to be quoted; of a stored one, history needs only enough to tell what it is. */
const PREVIEW_CHARS = { inline: 120, stored: 48 };

export async function reportResult(
  host: Host,
  job: Job,
  agent: ReadyAgent,
  task: ToolTask,
  attempted: Attempted,
  { ms, known }: { ms: number; known: Known },
): Promise<ToolOutcome> {
  const warn = (error: unknown) =>
    host.log.warn(
      { runId: job.runId, tool: task.tool, error: describeError(error, known) },
      'A result could not be shown as intended',
    );
  const { kind, whole, view } = await textOf(attempted, task, warn);
  const text = presentResult({ call: task.call, whole, view }, agent.compaction.resultChars);
  const report: ToolReport = {
    kind,
    content: { text },
    ms,
    size: whole.length,
    preview: maskedLine(text, PREVIEW_CHARS[text.length > INLINE_CHARS ? 'stored' : 'inline'], known),
    ...fingerprintResult(whole, attempted.call?.input),
    retryable: ('retryable' in attempted && attempted.retryable) || undefined,
  };
  if (text === whole && text.length <= INLINE_CHARS) return report;

  const stored: StoredResult = { text, whole: text === whole ? undefined : whole };
  const save = () => host.transcripts.saveResult(task.key, stored);
  if (task.quick) {
    return save().then(
      (ref) => ({ ...report, content: { ref } }),
      (error: unknown) => storeMishap(host, job, error),
    );
  }
  const { value: ref, stalledMs } = await persist(host, job, save);
  // Interrupted with the store down, history takes what the model would have seen, so that the outcome is not lost.
  return { ...report, content: ref ? { ref } : { text: clip(text, 8000) }, stalledMs };
}

async function textOf(attempted: Attempted, task: ToolTask, warn: (error: unknown) => void) {
  if (attempted.ended !== 'returned') return { kind: attempted.ended, whole: `Error: ${attempted.message}` };
  const orElse =
    <T>(instead: T) =>
    (error: unknown) => {
      warn(error);
      return instead;
    };
  const { output, view } = attempted;
  const whole = await (async () => serialise(output))().catch(
    orElse('Done, but the result cannot be written as JSON.'),
  );
  if (whole.length > MAX.resultChars) {
    const tooLarge = `the result has ${whole.length} characters, and the limit is ${MAX.resultChars}.`;
    if (task.write) return { kind: 'returned' as const, whole: `Done, but ${tooLarge}` };
    return { kind: 'declined' as const, whole: `Error: ${tooLarge} Ask for less.` };
  }
  return {
    kind: 'returned' as const,
    whole,
    view: view && (await (async () => serialise(await view(output)))().catch(orElse(undefined))),
  };
}

function serialise(output: unknown): string {
  if (typeof output === 'string') return output || '(empty)';
  if (output === undefined) return 'Done.';
  return jsonOf(output).toString();
}
