// Watches one run for the rules that are about the moment at which something starts, which no result can show.
import type { RunState } from '../../src/loop/state';

export const MESSAGE = 'And another thing';

export class Referee {
  /** Messages that the model has not been shown. */
  unread = 0;
  /** Tools whose latest call broke, and delegations that left a failed write behind. */
  broken = new Set<string>();
  /** By digest: the call in which a write was reported as done, and how many had been made when one was rejected. */
  #done = new Map<string, number>();
  #rejectedAfter = new Map<string, number>();
  #heardAfter = -1;
  #passedCheck = false;
  #begun = new Set<number>();
  #writes: number[] = [];

  constructor(
    private readonly breach: (rule: string) => void,
    parent?: Referee,
  ) {
    for (const digest of parent ? parent.#done.keys() : []) this.#done.set(digest, 0);
  }

  /** `beside` is the run's other work in flight. */
  sees(state: RunState, command: any, beside: any[]) {
    const settlesAWrite = command.task?.write && this.#begun.has(command.call);
    if (settlesAWrite) return;
    if (state.cancelled) this.breach('nothing starts after a cancellation');
    if (state.usage.workingMs >= state.limits.time!) this.breach('nothing starts once time is up');
    if (command.call && state.effects.some(({ outcome }) => outcome === 'unknown'))
      this.breach('no call starts while a write is unknown');
    if (beside.length > 0 && [command, ...beside].some(({ task }) => task?.write)) this.breach('a write runs alone');
  }

  seesWrite(number: number, call: any, approved: boolean) {
    if (this.#begun.has(number)) return;
    this.#begun.add(number);
    this.#writes.push(number);
    const earlier = this.#done.get(call.digest);
    if (earlier === undefined || call.repeatable) return;
    if (!call.repeat || !(approved || this.#heardAfter >= earlier))
      this.breach('a write is done again only through repeat_call, and with a person behind it');
  }

  seesDone(number: number, digest: string) {
    this.#done.set(digest, number);
  }

  seesDecision(number: number, call: any, decision: string, callsSoFar: number) {
    if (!call.repeat && number > (this.#rejectedAfter.get(call.digest) ?? Infinity))
      this.breach('nobody is asked again about a rejected call');
    if (decision === 'rejected') this.#rejectedAfter.set(call.digest, callsSoFar);
    else if (decision === 'approved') this.#rejectedAfter.delete(call.digest);
  }

  /** What the model is shown at a step. */
  seesShown(additions: any[], planned: Map<number, any>) {
    for (const { kind, text, call, content, note, sameAs, write } of additions) {
      if (text === MESSAGE) [this.unread, this.#heardAfter] = [this.unread - 1, planned.size];
      if (kind !== 'result') continue;
      const { tool, repeatable } = planned.get(call);
      if (content?.text === 'returned') this.broken.delete(tool);
      else if (write ? write === 'failed' && repeatable : content?.text === 'threw') this.broken.add(tool);
      if (note?.startsWith('[Cached') && this.#writes.some((number) => number > sameAs && number < call))
        this.breach('a read after a write really runs');
    }
  }

  seesChildEnd(number: number, digest: string, child: Referee, { status, effects }: any) {
    for (const [write, call] of child.#done) if (call > 0) this.#done.set(write, number);
    const last = effects.findLast(({ run }) => !run);
    if (status === 'ok') this.broken.delete(digest);
    else if (last?.outcome === 'failed' && status === 'incomplete' && !child.#passedCheck) this.broken.add(digest);
  }

  /** A passing check excuses every failure before it. */
  seesPass() {
    this.#passedCheck = true;
    this.broken.clear();
  }
}
