// The scripted model's process. Each reply follows from the last tool result in the request, as a real one's would.
import { call, reply, type ScriptRequest, startModelServer, type Turn } from 'loopwright/testing';
import { answerOf, instructions, type Shape, taskOf } from './job';
import { serve } from './rpc';

export interface Log {
  /** Each request for a step: when it came, and the characters of its instructions and messages. */
  steps: { at: number; size: number }[];
  summaries: number;
}

const SUMMARY = JSON.stringify({ what_was_done: [instructions(1200)], next_steps: ['Read the next record.'] });
/** What a slow model says beside each call, so that there is something to stream. */
const REMARK = instructions(280);
/** A word each, and the events that open and close the text and the call. */
const REMARK_CHUNKS = REMARK.split(/\s+/).length + 5;

const jobs = new Map<string, { shape: Shape; log: Log; stalled?: boolean }>();

function respond(request: ScriptRequest): Turn {
  const id = /job-\d+/.exec(request.messages[0]!.text)![0];
  const job = jobs.get(id)!;
  if (request.toolChoice === 'none') {
    job.log.summaries += 1;
    return SUMMARY;
  }
  job.log.steps.push({ at: Date.now(), size: sizeOf(request) });
  const { shape } = job;
  const result = request.messages.findLast(({ role }) => role === 'tool')?.text;
  const read = result === undefined ? 0 : Number(/^Record (\d+) of /.exec(result)?.[1]);
  if (read === shape.stallAfter && !job.stalled) {
    job.stalled = true;
    return reply('', { delayMs: Infinity });
  }
  const move = shape.delegates ? delegate(id, shape.delegates, request) : next(id, shape, read, result);
  if (!shape.latencyMs) return move;
  const pace = request.body.stream ? { chunkDelayMs: shape.latencyMs / REMARK_CHUNKS } : { delayMs: shape.latencyMs };
  return typeof move === 'string' ? reply(move, { delayMs: shape.latencyMs }) : reply(move, { text: REMARK, ...pace });
}

function next(job: string, { reads, resultBytes: bytes, write }: Shape, read: number, result?: string) {
  if (read < reads) return call('read_record', { job, record: read + 1, bytes });
  if (read === reads && write) return call(write, { job });
  if (read === reads || result === `Receipt for ${job}`) return answerOf(job);
  return `Unexpected result: ${result?.slice(0, 300)}`;
}

function delegate(job: string, delegates: string[], { messages }: ScriptRequest) {
  const results = messages.filter(({ role }) => role === 'tool');
  if (results.length === 0) return delegates.map((child) => call('delegate', { task: taskOf(child) }));
  const wrong = results.find(({ text }, index) => !text.includes(answerOf(delegates[index]!)));
  return wrong ? `Unexpected result: ${wrong.text.slice(0, 300)}` : answerOf(job);
}

function sizeOf(request: ScriptRequest): number {
  const texts = request.messages.flatMap((message) => [
    message.text,
    ...(message.role === 'assistant' ? message.calls.map((made) => made.arguments) : []),
  ]);
  return texts.reduce((size, text) => size + text.length, request.instructions.length);
}

const server = startModelServer(respond, { record: false });

const api = {
  url: async () => (await server).url,
  script: (ids: string[], shape: Shape) =>
    ids.forEach((id) => jobs.set(id, { shape, log: { steps: [], summaries: 0 } })),
  logs: (ids: string[]) => ids.map((id) => jobs.get(id)!.log),
};
export type ScriptedModel = typeof api;

serve(api);
