// The model activity: bring the transcript up to date, fit it to the window and the budget, ask, and save the reply.
import type { ReadyAgent } from '../agents/catalog';
import {
  append,
  applySummary,
  compact,
  type Context,
  type Entry,
  hiddenThrough,
  measure,
  type Policy,
  render,
  roughTokens,
  SUMMARY_REPLY_TOKENS,
  summaryRequest,
  totalTokens,
} from '../loop/context';
import type { Limits } from '../loop/state';
import type { Mishap, ModelOutcome, ModelResult, ModelSlot, ModelTask, Settings, Timed } from '../loop/tasks';
import { maskText } from '../mask';
import { byIdentity } from '../models/memo';
import type { Message, Model, ModelFault, ModelReply, ModelRequest } from '../models/model';
import { clip, oneLine } from '../text';
import { withDeadline } from './deadline';
import { type Host, type Job, persist, requireStore, storeMishap } from './host';
import { LiveTextWriter } from './live-text';
import { knownIn, learn } from './known';
import { openRun } from './open-run';
import { readReply } from './read-reply';
import { Account } from './spending';
import type { Calibration, Opening, Transcript } from '../store/transcripts';

/** A request that is ready to be priced and sent. */
interface Turn {
  host: Host;
  job: Job;
  task: ModelTask;
  agent: ReadyAgent;
  model: Model;
  opened?: Settings;
  left: Limits;
  transcript: Transcript;
  /** New since `transcript`, and already in `context`. */
  entries: Entry[];
  context: Context;
  rewritten: boolean;
  wantsSummary: boolean;
  policy: Policy;
  prefixTokens: number;
  request: ModelRequest;
}

type Result = ModelResult & Pick<Timed, 'stalledMs'>;

export async function callModel(host: Host, task: ModelTask, job: Job): Promise<ModelOutcome> {
  const began = Date.now();
  const turn = await prepare(host, task, job).catch((error: unknown) => storeMishap(host, job, error));
  if ('kind' in turn) return turn;
  const account = new Account(turn.request, turn.left, task.step, turn.transcript.calibration);
  for (const slot of task.unbilled ?? []) account.chargeReservation(modelFor(turn.agent, slot, task.purpose));
  const traceparent = task.open && !task.open.parent ? host.telemetry.begin(task, job.runId) : undefined;
  if (traceparent) turn.task = { ...task, traceparent };
  const result = await ask(turn, account);
  host.telemetry.charged(task.agent, turn.model, account.spent);
  return {
    ...result,
    model: turn.model.name,
    ms: Date.now() - began,
    spent: account.spent,
    opened: turn.opened,
    traceparent,
  };
}

export const unknownAgent = ({ agents }: Host, name: string): Mishap => ({
  kind: 'broken',
  reason: 'unknown_agent',
  message: `This worker has no agent "${oneLine(name, 80)}". It has ${clip([...agents.keys()].join(', '), 1000)}.`,
});

function modelFor(
  { definition, fallbacks }: ReadyAgent,
  slot: ModelSlot = 'main',
  purpose?: ModelTask['purpose'],
): Model {
  const { model, escalateTo, verify } = definition;
  if (typeof slot === 'number') return fallbacks[slot] ?? model;
  const critic = purpose === 'critic' && typeof verify === 'object' ? verify.model : undefined;
  return critic ?? (slot === 'strong' ? escalateTo : undefined) ?? model;
}

async function prepare(host: Host, task: ModelTask, job: Job): Promise<Turn | Mishap> {
  const agent = host.agents.get(task.agent);
  if (!agent) return unknownAgent(host, task.agent);
  requireStore(host, task.store);
  const opened = task.open && (await openRun(host, job, agent, task.key, task.open));
  if (opened && 'kind' in opened) return opened;
  const transcript = learn(
    opened?.transcript ?? (await host.transcripts.load(task.key, task.head ?? '')),
    task.sensitive ?? [],
  );
  const entries = [...(opened?.entries ?? []), ...(await host.transcripts.resolve(task.key, transcript, task.add))];

  const model = modelFor(agent, task.slot, task.purpose);
  const { instructions } = transcript.opening;
  const prefixTokens = instructionTokens(transcript.opening) + agent.specTokens;
  const replyCap = replyCapFor(model, task);
  const policy = { ...agent.compaction, room: roomFor(model, task, prefixTokens + replyCap) };
  const appended = append(transcript.context, entries);
  const { context, wantsSummary } = compact(appended, policy);
  const request: ModelRequest = {
    instructions,
    messages: messagesFor(agent, task, context, policy),
    tools: agent.specs,
    toolChoice: task.purpose ? 'none' : 'auto',
    output: task.purpose ? undefined : agent.output?.json,
    maxOutputTokens: replyCap,
    cacheKey: task.key,
  };
  const left = task.left ?? opened?.settings.limits ?? {};
  const rewritten = context !== appended;
  return {
    host,
    job,
    task,
    agent,
    model,
    opened: opened?.settings,
    left,
    transcript,
    entries,
    context,
    rewritten,
    wantsSummary,
    policy,
    prefixTokens,
    request,
  };
}

const instructionTokens = byIdentity(({ instructions }: Opening) => roughTokens(instructions));

/** Reasoning counts against the cap, so even a short side call needs a generous one. */
const SIDE_REPLY_TOKENS = Math.max(4096, SUMMARY_REPLY_TOKENS);

const replyCapFor = ({ maxReplyTokens, contextWindow = Infinity }: Model, task: ModelTask): number =>
  Math.floor(
    Math.min(maxReplyTokens, contextWindow / 4, task.replyCap ?? Infinity, task.purpose ? SIDE_REPLY_TOKENS : Infinity),
  );

/** Our measure is rough, so the context keeps well clear of a known window, and of a size that was refused. */
function roomFor(
  { contextWindow = Infinity }: Model,
  { overflowAt = Infinity }: ModelTask,
  taken: number,
): number | undefined {
  const room = Math.min(contextWindow * 0.85 - taken, overflowAt * 0.6);
  return room === Infinity ? undefined : Math.max(1, Math.floor(room));
}

function messagesFor(
  { definition: { verify } }: ReadyAgent,
  task: ModelTask,
  context: Context,
  policy: Policy,
): Message[] {
  if (task.purpose === 'summary') return summaryRequest(context, policy);
  if (!task.ask) return render(context);
  const criteria = task.purpose === 'critic' && typeof verify === 'object' && verify.criteria;
  return [...render(context), { role: 'user', text: criteria ? `Criteria: ${criteria}\n${task.ask}` : task.ask }];
}

async function ask(turn: Turn, account: Account): Promise<Result> {
  const { task, model } = turn;
  // The loop retries a lost first call before it knows the agent's limits, which only this activity can tell it.
  if ((task.unbilled?.length ?? 0) > (turn.left.retries ?? Infinity))
    return { kind: 'fault', fault: 'unavailable', message: 'Its attempts were lost or threw; see the worker log.' };
  if (!task.purpose && turn.wantsSummary && !task.noSummary) return { kind: 'needs_summary' };
  if (task.mustShrink && totalTokens(turn.context) >= (task.overflowAt ?? Infinity)) {
    const message = `The request does not fit the context window of ${model.name}, and nothing more can be left out. Shorten the input, instructions or tools, or use a model with a larger window.`;
    return { kind: 'fault', fault: 'invalid', message };
  }
  const reservation = account.reserve(model);
  if (!reservation.fits) return { kind: 'over_budget', limit: reservation.limit };
  // A summary is worth paying for only if a step can follow it.
  if (task.purpose === 'summary' && (reservation.last ?? 'steps') !== 'steps') return { kind: 'summarised' };
  const last = task.purpose ? undefined : reservation.last;
  if (last) {
    const text = `The ${last} budget allows no step after this one. Answer now, or call report_incomplete.`;
    addEntry(turn, { kind: 'notice', text });
    turn.request = { ...turn.request, messages: render(turn.context) };
  }

  const request = { ...turn.request, maxOutputTokens: reservation.replyCap };
  const reply = await turn.host.telemetry.modelCall(task, turn.job.runId, model, () => generate(turn, request));
  if (reply.kind === 'fault' && reply.billed) account.chargeReservation(model);
  if (reply.kind === 'fault' && (reply.fault !== 'bad_call' || task.purpose)) return readFault(turn, reply, request);
  if (reply.kind === 'reply') account.chargeReply(model, reply.message, request.maxOutputTokens, reply.usage);
  if (reply.kind === 'reply' && task.purpose) return finishSideCall(turn, reply);

  const { summary, messages, replies, results } = measure(turn.context);
  const { kept, ...read } = await readReply(turn, reply);
  if (kept) addEntry(turn, { kind: 'reply', message: kept });
  const calibration = reply.kind === 'reply' ? account.calibrate(model, request, reply.usage) : undefined;
  return save(turn, calibration, (head) => ({
    kind: 'replied',
    head,
    ...read,
    context: [turn.prefixTokens, summary, messages, replies, results, hiddenThrough(turn.context)],
    last,
  }));
}

async function generate({ host, job, task, model, left }: Turn, request: ModelRequest) {
  const live = task.purpose ? undefined : new LiveTextWriter(host.store, task.key, task.step);
  let reply: ModelReply | ModelFault | undefined;
  try {
    reply = await withDeadline(left.time, job.signal, (signal) =>
      model.generate(request, { signal, onText: live?.add }),
    );
    return reply;
  } finally {
    live?.end(reply?.kind === 'reply' ? 'whole' : 'broken');
  }
}

function addEntry(turn: Turn, entry: Entry): void {
  turn.entries.push(entry);
  turn.context = append(turn.context, [entry]);
}

const SMALLEST_USEFUL_CAP = 512;

function readFault(
  { host, agent, transcript, context }: Turn,
  { fault, message: words, retryAfterMs }: ModelFault,
  { maxOutputTokens }: ModelRequest,
): Result {
  // Providers quote the request.
  const message = maskText(words, knownIn(host, agent, transcript));
  if (fault !== 'overflow')
    return { kind: 'fault', fault: fault === 'bad_call' ? 'transient' : fault, message, retryAfterMs };
  // Some servers count the reply cap against the window, and then quote it.
  const capIsToBlame = maxOutputTokens > SMALLEST_USEFUL_CAP && new RegExp(`\\b${maxOutputTokens}\\b`).test(words);
  if (capIsToBlame) return { kind: 'overflow', message, replyCap: Math.floor(maxOutputTokens / 2) };
  return { kind: 'overflow', message, overflowAt: totalTokens(context) };
}

async function finishSideCall(turn: Turn, { message, finish }: ModelReply): Promise<Result> {
  const text = finish === 'complete' ? message.text : '';
  if (turn.task.purpose !== 'summary') return { kind: 'said', text: clip(text, 32_000) };
  const context = applySummary(turn.context, text, turn.policy);
  if (!context) return { kind: 'summarised' };
  return save({ ...turn, context, rewritten: true }, undefined, (head) => ({ kind: 'summarised', head }));
}

async function save(
  turn: Turn,
  calibration: Calibration | undefined,
  report: (head: string) => ModelResult,
): Promise<Result> {
  const { host, job, task, transcript, entries, context, rewritten } = turn;
  const { value: head, stalledMs } = await persist(host, job, () =>
    host.transcripts.save(task.key, transcript, entries, rewritten ? context : undefined, calibration),
  );
  if (!head) return { kind: 'fault', fault: 'aborted', message: 'Interrupted while the store was down.', stalledMs };
  return { ...report(head), stalledMs };
}
