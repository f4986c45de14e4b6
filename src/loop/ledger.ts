// The call ledger: which calls have been made, and so which may be made again.
import type { Effect } from '../contract';
import { callId } from './entries';
import { recordEffect, sameEffect } from './journal';
import { KEPT, MAX, pushBounded } from './limits';
import { type Call, halt, type RunState, type WriteRecord } from './state';

const READ_LIFETIME_MS = 60_000;

export type Ruling =
  | { run: true; needsApproval: boolean }
  | { run: false; decision: 'cached' | 'duplicate' | 'rejected'; note: string; sameAs?: number };

/** Whether a call may run. Changes nothing. */
export function rule(state: RunState, call: Call): Ruling {
  const gated = !call.approval && call.gated === true;
  const record = state.ledger.writes[call.digest];
  const [outcome, earlier = 0] = record ?? [];
  const heardSince = state.ledger.heardAt >= earlier;
  const sameAs = (outcome === 'done' && earlier) || undefined;

  if (outcome === 'unknown' || state.ledger.unknown.some(({ effect }) => effect.tool === call.tool)) {
    const note = `Not run: an earlier ${call.tool} call may or may not have happened, and a person must find out first.`;
    return { run: false, decision: 'duplicate', note };
  }
  if (outcome === 'rejected' && !call.approval) {
    if (call.repeat && heardSince) return { run: true, needsApproval: true };
    return { run: false, decision: 'rejected', note: 'Not run: a person already rejected this exact call.' };
  }
  if (wasDone(record) && !call.repeatable) {
    if (call.repeat) return { run: true, needsApproval: gated || (!call.approval && !heardSince) };
    const note =
      'Not run: this exact call was already made, and nothing was done again. ' +
      `To do it a second time on purpose, use repeat_call.${sameAs ? ' Earlier result:' : ''}`;
    return { run: false, decision: 'duplicate', note, sameAs };
  }
  return (call.kind === 'read' && ruleOnRead(state, call)) || { run: true, needsApproval: gated };
}

function ruleOnRead(state: RunState, call: Call): Ruling | undefined {
  const read = recentRead(state, call);
  if (!read || (read.failed && read.asks < 2)) return undefined;
  if (read.failed) {
    return { run: false, decision: 'duplicate', note: 'Error: this exact call has failed twice. Try something else.' };
  }
  if (read.asks < 2 || read.call <= state.model.hiddenThrough) {
    return { run: false, decision: 'cached', note: '[Cached: the same call was just made.]', sameAs: read.call };
  }
  const note = `Error: this exact call was already answered twice (${callId(read.call)}). Use that result or try something else.`;
  return { run: false, decision: 'duplicate', note };
}

const recentRead = (state: RunState, call: Call) =>
  state.ledger.reads.find((read) => read.digest === call.digest && state.now - read.at < READ_LIFETIME_MS);

/** Notes a read that the ledger answered. Serving a masked result again starts its count afresh. */
export function recordRepeatedRead(state: RunState, call: Call): void {
  const read = recentRead(state, call);
  if (!read) return;
  if (!read.failed && read.call <= state.model.hiddenThrough) Object.assign(read, { call: call.number, asks: 1 });
  else read.asks += 1;
}

export function recordRead(state: RunState, call: Call, failed: boolean): void {
  if (call.repeatable) return;
  const asks = failed ? (recentRead(state, call)?.asks ?? 0) + 1 : 1;
  const { ledger } = state;
  ledger.reads = ledger.reads.filter((read) => read.digest !== call.digest);
  const read = { digest: call.digest, call: call.number, at: state.now, asks };
  pushBounded(ledger.reads, failed ? { ...read, failed } : read, KEPT.reads);
}

/** The world may have changed. */
export function forgetReads(state: RunState): void {
  state.ledger.reads = [];
}

export function recordPoll(state: RunState, call: Call): void {
  const { ledger } = state;
  ledger.polls = ledger.polls.filter((poll) => poll.digest !== call.digest);
  pushBounded(ledger.polls, { digest: call.digest, at: state.now }, KEPT.reads);
}

export function nextPollAt(state: RunState, call: Call): number | undefined {
  const last = call.pollMs && state.ledger.polls.find((poll) => poll.digest === call.digest);
  return last ? last.at + (call.pollMs ?? 0) : undefined;
}

/** Stable over the attempts at one write, and new for each write that is meant to happen. */
export function idempotencyKeyFor(state: RunState, call: Call): string {
  const runs = state.ledger.writes[call.digest]?.[2] ?? 0;
  if (call.businessKey) return call.repeat && runs > 0 ? `${call.key}-${runs + 1}` : `${call.key}`;
  return `${call.key}-${call.repeatable ? callId(call.number) : runs + 1}`;
}

export function remember({ ledger }: RunState, digest: string, record: WriteRecord): void {
  if (!(digest in ledger.writes)) ledger.writeCount += 1;
  ledger.writes[digest] = merged(ledger.writes[digest], record);
}

/** Another run of a write that goes wrong does not undo one that was done: asking plainly must still be refused. */
export function merged(known: WriteRecord | undefined, record: WriteRecord): WriteRecord {
  const [outcome, call, runs] = record;
  if (!wasDone(known) || outcome === 'done') return record;
  return outcome === 'rejected' ? [outcome, call, runs, true] : ['done', known[1], runs];
}

const wasDone = (record?: WriteRecord): record is WriteRecord => record?.[0] === 'done' || record?.[3] === true;

export const ledgerIsFull = (state: RunState, call: Call): boolean =>
  call.kind !== 'read' && !call.repeatable && state.ledger.writeCount >= MAX.distinctWrites;

export function rememberCall(state: RunState, call: Call, outcome: Effect['outcome']): void {
  const known = state.ledger.writes[call.digest];
  if (call.repeatable && outcome !== 'rejected' && !known) return;
  remember(state, call.digest, [outcome, call.number, (known?.[2] ?? 0) + (outcome === 'rejected' ? 0 : 1)]);
}

export const effectOf = (call: Call, outcome: Effect['outcome']): Effect => ({
  tool: call.tool,
  ...effectInput(call),
  outcome,
  callId: callId(call.number),
  idempotencyKey: call.idempotencyKey,
  approvedBy: call.approval?.by,
  decidedAt: call.approval?.at,
});

const EFFECT_INPUT_CHARS = 1000;

function effectInput({ input, truncated, brief }: Call): Pick<Effect, 'input' | 'truncated'> {
  if (truncated) return { input, truncated };
  return JSON.stringify(input).length > EFFECT_INPUT_CHARS ? { input: brief, truncated: true } : { input };
}

export function recordWrite(state: RunState, call: Call, effect: Effect): void {
  rememberCall(state, call, effect.outcome);
  recordEffect(state, effect);
  forgetReads(state);
  if (effect.outcome === 'unknown') recordUnknown(state, call.digest, effect);
}

export function recordUnknown(state: RunState, digest: string, effect: Effect): void {
  state.ledger.unknown.push({ digest, effect });
  halt(state, unknownStop(state));
}

export const unknownStop = (state: RunState) =>
  ({
    reason: 'effect_unknown',
    cause: `It is not known whether this happened: ${state.ledger.unknown
      .map(({ effect }) => `${effect.tool} (${effect.callId})`)
      .join(', ')}.`,
  }) as const;

/** Applies a person's word on the oldest unknown write. */
export function resolveUnknown(state: RunState, outcome: 'done' | 'failed', by?: string) {
  const unknown = state.ledger.unknown.shift();
  if (!unknown) return undefined;
  const record = state.ledger.writes[unknown.digest];
  if (record) remember(state, unknown.digest, [outcome, record[1], record[2]]);
  const listed = state.effects.find((effect) => sameEffect(effect, unknown.effect));
  if (listed) Object.assign(listed, { outcome, resolvedBy: by });
  else recordEffect(state, { ...unknown.effect, outcome, resolvedBy: by });
  return unknown;
}
