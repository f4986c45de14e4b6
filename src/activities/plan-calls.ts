// Works out, beside the model's reply, all that the loop needs to know of each call.
import { hash } from 'node:crypto';
import type { ReadyAgent } from '../agents/catalog';
import { describeError } from '../log';
import { type Context, render } from '../loop/context';
import { MAX } from '../loop/limits';
import type { EditOutcome, EditTask, PlannedCall } from '../loop/tasks';
import { hideFields, maskedLine } from '../mask';
import type { ModelCall } from '../models/model';
import { clip, oneLine } from '../text';
import { type Arguments, readArguments, readCall } from './arguments';
import { HOOK_TIMEOUT_MS, runBounded } from './deadline';
import { CALL_DIGEST, digestOf } from './digest';
import type { Host, Job } from './host';
import { fingerprintIds } from './novelty';
import { contextFor } from './open-run';
import type { Transcript } from './transcripts';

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

/** `hidden` holds the sensitive values that the calls carry. */
export async function planCalls(
  planning: Planning,
  calls: readonly ModelCall[],
): Promise<{ calls: PlannedCall[]; hidden: string[] }> {
  const planned: PlannedCall[] = [];
  const hidden: string[] = [];
  let room: number = MAX.reviewedBytes;
  for (const call of calls) {
    const read = await readCall(planning.agent, call);
    let plan = typeof read === 'string' ? invalid(call, read) : await planCall(planning, read, hidden);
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
        );
    }
    planned.push(plan);
  }
  return { calls: planned, hidden };
}

function invalid(call: ModelCall, error: string): PlannedCall {
  const tool = oneLine(call.name, 64);
  return { kind: 'invalid', tool, brief: tool, digest: digestOf([call.name, call.arguments], CALL_DIGEST), error };
}

async function planCall(planning: Planning, read: Arguments, hidden: string[]): Promise<PlannedCall> {
  const { host, job, agent, task, transcript, context } = planning;
  const { tool, repeat } = read;
  const described = describeCall(host, task.key, read, hidden);
  if (typeof described === 'string') return invalid({ id: '', name: tool.name, arguments: '' }, described);
  if (described.kind === 'report' || described.kind === 'plan') return { ...described, input: read.value };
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
  hidden: string[],
): PlannedCall | string {
  const digest = digestOf([tool.name, canonical], CALL_DIGEST);
  const shown = JSON.stringify(input, hideFields(tool.sensitive, hidden));
  const call: PlannedCall = {
    kind: tool.kind as PlannedCall['kind'],
    tool: tool.name,
    brief: maskedLine(shown === '{}' ? tool.name : `${tool.name} ${shown}`, BRIEF_CHARS, hidden),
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
    host.log.error({ tool: tool.name, error: describeError(error, hidden) }, 'idempotencyKey failed');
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
  const error = 'error' in ran ? describeError(ran.error) : 'It timed out.';
  host.log.error({ runId: job.runId, tool: tool.name, error }, 'needsApproval failed, so the call waits for approval');
  return true;
}

/** Validates the arguments that an approver has edited. */
export async function checkEdit(host: Host, { agent: name, key, tool, input }: EditTask): Promise<EditOutcome> {
  const agent = host.agents.get(name);
  if (!agent?.tools.has(tool)) return { refusal: `The tool ${tool} is no longer deployed. Reject the request.` };
  const read = await readArguments(agent, tool, agent.tools.get(tool)?.delegate?.wrapped ? { task: input } : input);
  const edit = typeof read === 'string' ? read : describeCall(host, key, read, []);
  return typeof edit === 'string' ? { refusal: edit } : { edit };
}
