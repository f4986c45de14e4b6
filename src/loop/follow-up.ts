import { FORMAT } from '../contract';
import type { Addition } from './entries';
import { effectOf, merged } from './ledger';
import { type Call, enter, type RunState } from './state';
import type { Handover } from './tasks';

/** What a follow-up needs from a closed run. A terminated one may have calls still open. */
export function handOver(state: RunState): Handover {
  const { phase, opening, ledger } = state;
  const calls = phase.kind === 'act' ? phase.calls : [];
  const inDoubt = calls.filter(mayHaveLanded);
  const results = calls.map((call): Addition => {
    const note = inDoubt.includes(call)
      ? 'Error: the run was terminated, and the outcome is unknown.'
      : 'Not run: the run stopped.';
    return call.result ?? { kind: 'result', call: call.number, note };
  });
  // A run that never got a reply has no transcript of its own: it passes on the one that it followed, and its input.
  const input = opening?.request.input;
  const unopened: Addition[] = opening
    ? [
        ...(opening.earlier?.unsent ?? []),
        { kind: 'person', text: typeof input === 'string' ? input : JSON.stringify(input) },
      ]
    : [];
  const own = [...state.unsent, ...results, ...((phase.kind === 'act' && phase.decisions) || []), ...state.inbox];
  const writes = { ...ledger.writes };
  for (const { digest, number } of inDoubt) {
    writes[digest] = merged(writes[digest], ['unknown', number, (writes[digest]?.[2] ?? 0) + 1]);
  }
  return {
    format: FORMAT,
    store: state.settings?.store ?? opening?.earlier?.store,
    head: state.head ? `${state.key}/${state.head}` : opening?.earlier?.head,
    unsent: [...unopened, ...own.map((addition) => withAbsoluteRef(state, addition))],
    callCount: state.callCount,
    writes,
    unknown: [
      ...ledger.unknown,
      ...inDoubt.map((call) => ({ digest: call.digest, effect: effectOf(call, 'unknown') })),
    ],
  };
}

const mayHaveLanded = (call: Call): boolean =>
  call.kind !== 'read' && call.stage !== 'answered' && (call.attempt.since !== undefined || call.inDoubt === true);

function withAbsoluteRef(state: RunState, addition: Addition): Addition {
  if (addition.kind !== 'result' || !addition.content || !('ref' in addition.content)) return addition;
  return { ...addition, content: { ref: `${state.key}/${addition.content.ref}` } };
}

export function takeOver(state: RunState, { store, head, unsent, callCount, writes, unknown }: Handover): void {
  if (state.opening) state.opening.earlier = { store, head, unsent };
  state.callCount = callCount;
  // The follow-up's input is a person speaking.
  Object.assign(state.ledger, { writes, writeCount: Object.keys(writes).length, unknown, heardAt: callCount });
  enter(state, { kind: 'think' });
}
