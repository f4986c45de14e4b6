// Shows a run as it goes, and how it ended.
import type { EventOptions, RunHandle, StreamedEvent, StreamedText } from '../client';
import type { RunStatus } from '../contract';
import type { LoopwrightError } from '../errors';
import { runEventLine } from './event-lines';
import { EXIT, note, print, printJson } from './output';
import { asJson, asLine, asText, paint } from './terminal';
import { effectsReport, outputText, requestReport, shortfallReport } from './views';

interface Showing {
  write(text: string): void;
  json?: boolean;
  untilWaiting?: boolean;
}

/** Returns the run's status if it stopped because a person is needed. */
export async function follow(run: RunHandle, options: EventOptions, showing: Showing): Promise<RunStatus | undefined> {
  const { write, json, untilWaiting } = showing;
  const format = json ? (event: object) => `${asJson(event)}\n` : lineFormatter(run.id);
  // The request may be older than the events that will be shown.
  if (untilWaiting && (options.cursor !== undefined || options.last !== undefined)) {
    const status = await run.status();
    if (status.state === 'waiting') options = { ...options, follow: false };
  }
  for await (const event of throughOutages(run, options)) {
    write(format(event));
    if (event.type !== 'request_opened' || event.runId !== run.id || (json && !untilWaiting)) continue;
    const status = await run.status();
    const request = status.pending.find(({ requestId }) => requestId === event.requestId);
    if (request && !json) write(`\n${requestReport(run.id, request)}\n\n`);
    if (request && untilWaiting && request === status.pending.at(-1)) return status;
  }
  return undefined;
}

/** Once a worker has answered, its absence is most likely a deploy: say so, and go on when one is back. */
async function* throughOutages(run: RunHandle, options: EventOptions) {
  let cursor: string | undefined;
  for (let warned = false; ; warned = true) {
    try {
      for await (const event of run.events({ ...options, cursor: cursor ?? options.cursor })) {
        [cursor, warned] = [event.cursor, false];
        yield event;
      }
      return;
    } catch (error) {
      if (!cursor || options.follow === false || (error as LoopwrightError).code !== 'no_worker') throw error;
      if (!warned) note(`${asLine((error as Error).message)} Waiting for it.`);
    }
  }
}

/** Live text runs on behind a margin, so that it cannot pass for an event's line. */
function lineFormatter(rootId: string): (event: StreamedEvent | StreamedText) => string {
  let speaking: string | undefined;
  let isFirst = true;
  return (event) => {
    const goesOn = event.type === 'text_delta' && event.runId === speaking && event.offset > 0;
    const start = speaking === undefined || goesOn ? '' : '\n';
    const margin = paint('dim', `${asLine(event.runId.slice(rootId.length + 1)).padStart(12)} │ `);
    speaking = event.type === 'text_delta' ? event.runId : undefined;
    if (event.type === 'text_delta')
      return start + (goesOn ? '' : margin) + asText(event.text).replaceAll('\n', `\n${margin}`);
    if (event.type === 'text_discarded') return `${start}${margin}${paint('yellow', '(discarded)')}\n`;
    const isSubAgent = event.runId !== rootId;
    const gap =
      isFirst && (event.seq > 1 || isSubAgent) ? paint('dim', 'Earlier events are left out; --all shows them.\n') : '';
    isFirst = false;
    // The root run repeats its sub-agents' requests.
    if (isSubAgent && event.type.startsWith('request_')) return start + gap;
    return `${start}${gap}${runEventLine(event, rootId)}\n`;
  };
}

/** Prints how the run stands now that following it is over, and sets the exit code. */
export async function finish(run: RunHandle, as: 'output' | 'json' | 'nothing', stoppedAt?: RunStatus): Promise<void> {
  const status = stoppedAt ?? (await run.status());
  const { state, ending, pending, format, usage, effects, trace, totals, plan } = status;
  const outcome = state === 'ended' ? ending : ({ status: 'waiting', pending } as const);
  process.exitCode = state === 'running' ? EXIT.ok : EXIT[outcome?.status ?? 'error'];
  if (as === 'json') printJson({ runId: run.id, ...outcome, format, usage, effects, trace, totals, plan });
  if (as !== 'output' || state !== 'ended') return;
  for (const report of [effectsReport(status), shortfallReport(status)]) note(report && `\n${report}`);
  if (ending?.status !== 'ok') return;
  if (process.stdout.isTTY) print(' ');
  print(outputText(ending.output));
}
