// Works out, beside the model's reply, all that the loop needs to know of each call.
import { hash } from 'node:crypto';
import type { ReadyAgent } from '../agents/catalog';
import { describeError } from '../log';
import { type Context, render } from '../loop/context';
import { readJsonObject } from '../loop/endings';
import { MAX, nestsTooDeep } from '../loop/limits';
import { type EditOutcome, type EditTask, type PlannedCall, type RecordedCall, spellOut } from '../loop/tasks';
import { type Known, leavesOf, maskedJson, maskedLine, maskText, sensitiveValues } from '../mask';
import type { ModelCall } from '../models/model';
import { clip, oneLine } from '../text';
import { type Arguments, droppedField, readArguments, readCall } from './arguments';
import { HOOK_TIMEOUT_MS, runBounded } from './deadline';
import { CALL_DIGEST, digestOf } from './digest';
import type { Host, Job } from './host';
import { knownIn, learn } from './known';
import { fingerprintIds } from './novelty';
import { contextFor } from './open-run';
import type { Transcript } from '../store/transcripts';

export interface Planning {
  host: Host;
  job: Job;
  agent: ReadyAgent;
  task: { key: string };
  transcript: Transcript;
  context: Context;
}

const BRIEF_CHARS = 110;
/** Longer arguments stay in the store, unless a person or a sub-agent needs them. */
const INLINE_CHARS = 1000;

/** Also adds the sensitive values that the calls carry to `planning.transcript`. */
export async function planCalls(planning: Planning, calls: readonly ModelCall[]): Promise<RecordedCall[]> {
  const { host, agent } = planning;
  const reads: [ModelCall, Arguments | string][] = [];
  for (const call of calls) reads.push([call, await readCall(agent, call)]);
  planning.transcript = learn(
    planning.transcript,
    reads.flatMap(([call, read]) => sensitiveIn(agent, call, read)),
  );
  const known = knownIn(host, agent, planning.transcript);
  const planned: RecordedCall[] = [];
  let room: number = MAX.reviewedBytes;
  for (const [call, read] of reads) {
    let plan = typeof read === 'string' ? invalid(call, read, known) : await planCall(planning, read, known);
    const json = JSON.stringify(plan.input ?? null);
    if (json.length > INLINE_CHARS) {
      const bytes = Buffer.byteLength(json);
      const needsWhole = plan.gated || plan.repeat || (plan.kind !== 'read' && plan.kind !== 'write');
      if (!needsWhole) plan = { ...plan, input: clip(json, 200), truncated: true };
      else if (bytes <= room) room -= bytes;
      else
        plan = invalid(
          call,
          `Calls that need approval or a sub-agent may carry ${MAX.reviewedBytes} bytes in one reply. Send less.`,
          known,
        );
    }
    const { brief, ...rest } = plan;
    planned.push(brief === spellOut(plan) ? rest : plan);
  }
  return planned;
}

/** Arguments that the schema refused are no less sensitive. */
function sensitiveIn(agent: ReadyAgent, call: ModelCall, read: Arguments | string): string[] {
  if (typeof read !== 'string') return sensitiveValues([read.input, read.canonical], read.tool.sensitive);
  const raw = readJsonObject(call.arguments);
  return nestsTooDeep(raw) ? [] : sensitiveValues(raw, agent.tools.get(call.name)?.sensitive ?? new Set());
}

/** The loop cannot mask, so it is handed the masked form of each text that it will put into an event. */
function masksFor(value: unknown, { values }: Known): PlannedCall['masks'] {
  const texts = leavesOf(value).filter((leaf) => typeof leaf === 'string');
  const masks = texts.map((text): [string, string] => [text, maskText(text, { values })]).filter(([a, b]) => a !== b);
  return masks.length > 0 ? masks : undefined;
}

function invalid(call: ModelCall, error: string, known: Known): PlannedCall {
  const tool = maskedLine(call.name, 64, known);
  return {
    kind: 'invalid',
    tool,
    brief: tool,
    digest: digestOf([call.name, call.arguments], CALL_DIGEST),
    error,
    masks: masksFor(error, known),
  };
}

async function planCall(planning: Planning, read: Arguments, known: Known): Promise<PlannedCall> {
  const { host, job, agent, task, transcript, context } = planning;
  const { tool, repeat } = read;
  const described = describeCall(host, task.key, read, known);
  if (typeof described === 'string') return invalid({ id: '', name: tool.name, arguments: '' }, described, known);
  if (described.kind === 'plan') return { ...described, input: read.value, masks: masksFor(read.value, known) };
  if (described.kind === 'report') return { ...described, input: read.value };
  return {
    ...described,
    ...tool.traits,
    ...fingerprintIds(read, () => render(context)),
    ...(host.slowTools.has(`${agent.name} ${tool.name}`) && { slow: true }),
    gated: (await needsApproval(host, job, agent, transcript, read)) || undefined,
    repeat,
  };
}

/** The parts of a plan that follow from the arguments alone, and so change when a person edits them. */
function describeCall(
  host: Host,
  key: string,
  { tool, input, value, canonical }: Arguments,
  known: Known,
): PlannedCall | string {
  const digest = digestOf([tool.qualifiedName ?? tool.name, canonical], CALL_DIGEST);
  const shown = maskedJson(input, tool.sensitive);
  const call: PlannedCall = {
    kind: tool.kind as PlannedCall['kind'],
    tool: tool.name,
    brief: maskedLine(shown === '{}' ? tool.name : `${tool.name} ${shown}`, BRIEF_CHARS, { values: known.values }),
    input: tool.delegate?.wrapped ? (input as { task: unknown }).task : input,
    digest,
  };
  if (tool.kind !== 'write') return call;
  const businessKey = tool.definition?.idempotencyKey;
  if (!businessKey) return { ...call, key: `lw-${hash('sha256', `${host.namespace} ${key} ${digest}`).slice(0, 28)}` };
  try {
    const own: unknown = businessKey(value);
    if (typeof own === 'string' && own && own.length <= 255) return { ...call, key: own, businessKey: true };
    throw new Error('idempotencyKey must return text of 1 to 255 characters');
  } catch (error) {
    host.log.error({ tool: tool.name, error: describeError(error, known) }, 'idempotencyKey failed');
    return 'No idempotency key could be made from these arguments.';
  }
}

/** A gate that fails stays shut. */
export async function needsApproval(
  host: Host,
  job: Job,
  agent: ReadyAgent,
  transcript: Transcript,
  { tool, value }: Arguments,
) {
  const gate = (tool.definition ?? tool.delegate)?.needsApproval;
  if (typeof gate !== 'function') return gate === true;
  const ran = await runBounded(HOOK_TIMEOUT_MS, undefined, async () =>
    gate(value, { context: await contextFor(agent, tool, transcript.opening) }),
  );
  if ('value' in ran) return Boolean(ran.value);
  const error = 'error' in ran ? describeError(ran.error, knownIn(host, agent, transcript)) : 'It timed out.';
  host.log.error({ runId: job.runId, tool: tool.name, error }, 'needsApproval failed, so the call waits for approval');
  return true;
}

/** Validates the arguments that an approver has edited. */
export async function checkEdit(host: Host, { agent: name, key, head, tool, input }: EditTask): Promise<EditOutcome> {
  const agent = host.agents.get(name);
  if (!agent?.tools.has(tool)) return { refusal: `The tool ${tool} is no longer deployed. Reject the request.` };
  const sent = agent.tools.get(tool)?.delegate?.wrapped ? { task: input } : input;
  const read = await readArguments(agent, tool, sent);
  // Ignoring a misspelt field would run something other than what the approver meant.
  const stray = typeof read === 'string' ? undefined : droppedField(sent, read.input);
  if (stray !== undefined) return { refusal: `${tool} has no argument "${oneLine(stray, 80)}". Correct or remove it.` };
  const sensitive = sensitiveIn(agent, { id: '', name: tool, arguments: JSON.stringify(input) }, read);
  // Deciding does not wait for the store. Without it, what to mask is unknown, so the line has no arguments.
  const transcript = await host.transcripts.load(key, head ?? '').catch(() => undefined);
  const known = knownIn(host, agent, transcript, sensitive);
  const edit = typeof read === 'string' ? read : describeCall(host, key, read, known);
  if (typeof edit === 'string') return { refusal: maskText(edit, { values: known.values }) };
  return { edit: { ...edit, brief: transcript ? edit.brief : tool, sensitive } };
}
