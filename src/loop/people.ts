// What a person's decision or message does to a run.
import type { Approval, Incomplete, Receipt, UserMessage } from '../contract';
import { clip } from '../text';
import { addLimits } from './budget';
import { answerCall } from './call-results';
import { childId } from './children';
import { isoTime, tick } from './clock';
import { end, park } from './endings';
import { callId } from './entries';
import { readDecision } from './inbound';
import { describeEffect, emit } from './journal';
import { effectOf, forgetReads, recordWrite, rememberCall, resolveUnknown, unknownStop } from './ledger';
import { KEPT, pushBounded } from './limits';
import { freshProgress, weigh } from './progress';
import { closeRequest, expiryOf, findRequest } from './requests';
import { clearBySuccess, stand } from './standing';
import { type Call, enter, findCall, halt, type RunState } from './state';
import type { EditOutcome, EditTask, Verdict } from './tasks';

interface Surroundings {
  checkEdit(task: EditTask): Promise<EditOutcome>;
  now(): number;
}

/** Takes a decision as it was sent. The driver lends the one step that needs user code: checking an edit. */
export async function receiveDecision(
  state: RunState,
  decision: 'approved' | 'rejected',
  sent: Approval,
  { checkEdit, now }: Surroundings,
): Promise<Receipt | { refusal: string }> {
  const reading = readDecision(state, decision, sent);
  if (!('verdict' in reading)) return 'receipt' in reading ? reading.receipt : reading;
  const checked = reading.edit && (await checkEdit(reading.edit));
  if (checked && 'refusal' in checked) return checked;
  tick(state, now());
  return (
    decide(state, { ...reading.verdict, ...checked }) ?? {
      refusal: 'The request was closed while the edit was checked.',
    }
  );
}

/** Applies a verdict to its request. The first one wins: a later one finds nothing pending. */
export function decide(state: RunState, verdict: Verdict): Receipt | undefined {
  const open = findRequest(state, verdict.requestId);
  if (!open) return undefined;
  const decision = closeRequest(state, open, verdict.decision, verdict.by);
  // Budget that a person adds to a sub-agent is added to every run above it.
  if (verdict.budget) state.limits = addLimits(state.limits, verdict.budget);
  const call = findCall(state, open.call);
  if (call?.share) {
    if (verdict.budget) call.share = addLimits(call.share, verdict.budget);
    state.forwards.push({ kind: 'forward', id: childId(state, call.number), verdict });
  } else if (call) decideCall(state, call, verdict);
  else if (state.phase.kind === 'parked') decideParked(state, state.phase.ending, verdict);
  return { ...decision, applied: true };
}

export function expireRequests(state: RunState): void {
  for (const open of state.requests) {
    if (expiryOf(state, open) <= state.now) decide(state, { requestId: open.request.requestId, decision: 'expired' });
  }
}

function decideCall(state: RunState, call: Call, { decision, by = '', reason, edit }: Verdict): void {
  const at = isoTime(state.now);
  if (decision === 'expired') {
    halt(state, { reason: 'approval_expired', cause: `Nobody decided on ${call.brief} in time.` });
    return answerCall(state, call, 'skipped', { note: 'Not run: nobody approved it in time.' });
  }
  if (decision === 'approved') {
    call.stage = 'queued';
    call.approval = { by, at };
    if (!edit || edit.digest === call.digest) return;
    const { input, digest, brief, ids, mentions, key } = edit;
    Object.assign(call, { input, digest, brief, ids, mentions, key });
    call.approval.edited = true;
    if (edit.sensitive?.length) state.unsentSensitive = [...(state.unsentSensitive ?? []), ...edit.sensitive];
    return noteDecision(
      state,
      `${by} approved ${call.tool} (${callId(call.number)}) with edited arguments: ${clip(JSON.stringify(input), 2000)}`,
    );
  }
  const write = call.kind === 'read' ? undefined : 'rejected';
  if (write) {
    recordWrite(state, call, { ...effectOf(call, write), rejectedBy: by, decidedAt: at });
    stand(state, call, write, false);
  } else rememberCall(state, call, 'rejected');
  weigh(state, 'new');
  noteDecision(
    state,
    `${by} rejected ${call.tool} (${callId(call.number)})${reason ? `: ${clip(reason, 2000)}` : '.'}`,
  );
  answerCall(state, call, 'rejected', { note: 'Not run: a person rejected it. Do not ask for it again.', write });
}

/** A decision is never dropped from the context, but it is not a request to do anything again. */
function noteDecision({ phase }: RunState, text: string): void {
  if (phase.kind === 'act') (phase.decisions ??= []).push({ kind: 'person', text });
}

function decideParked(state: RunState, ending: Incomplete, { decision, by, message, resolve }: Verdict): void {
  if (decision !== 'approved') return end(state, ending);
  if (message) state.inbox.push({ kind: 'person', text: `${by} says: ${message}` });
  const resolved = resolve && resolveUnknown(state, resolve, by);
  if (resolved) {
    const { effect, digest } = resolved;
    const brief = `${effect.tool} (${effect.callId})`;
    const number = Number.parseInt(effect.callId.slice(1), 10);
    const call = { kind: 'write', tool: effect.tool, digest, number, brief } as const;
    if (resolve === 'failed') stand(state, call, 'failed', false);
    else clearBySuccess(state, call);
    const finding = resolve === 'done' ? 'did happen. Do not do it again.' : 'did not happen.';
    state.unsent.push({
      kind: 'person',
      text: `${by} checked: ${describeEffect(effect)} (${effect.callId}) ${finding}`,
    });
  }
  if (state.ledger.unknown.length > 0) return park(state, { ...ending, missing: [unknownStop(state).cause] });

  state.unsent.push({
    kind: 'notice',
    text: 'A person let the run carry on. Earlier notices about its budget no longer hold.',
  });
  state.progress = freshProgress();
  delete state.toldOfLimit;
  delete state.model.fallback;
  enter(state, { kind: 'think' });
}

/** Queues a message for the model's next step. Returns false when one with its id was received before. */
export function receiveMessage(state: RunState, { text, by, id }: UserMessage): boolean {
  if (id && state.messageIds.includes(id)) return false;
  if (id) pushBounded(state.messageIds, id, KEPT.messageIds);
  state.inbox.push({ kind: 'person', text: by ? `${by} says: ${text}` : text });
  state.progress = freshProgress();
  forgetReads(state);
  emit(state, { type: 'message_received', by: by ?? undefined });
  return true;
}
