// The workflow. It decides nothing: it carries out the loop's commands and feeds back what happened.
import {
  allHandlersFinished,
  CancellationScope,
  CancelledFailure,
  condition,
  makeContinueAsNewFunc,
  workflowInfo,
} from '@temporalio/workflow';
import { FORMAT, type RunRequest, type RunResult } from '../contract';
import { onChildWaiting } from '../loop/children';
import { tick } from '../loop/clock';
import { cancel, next, settle, start, wakeAt } from '../loop/loop';
import { decide } from '../loop/people';
import type { RunState } from '../loop/state';
import type { ChildResult, Command } from '../loop/tasks';
import { resultOf } from '../loop/views';
import { perform } from './activities';
import { childCancelled, childWaiting, listen, parentDecided, runChild, tell } from './children';
import { waitSummary } from './display';
import { setHandlers } from './handlers';
import { memoToCarry, Publisher } from './publisher';

/** Well under Temporal's own suggestion, so that a cold worker replays a run quickly. */
const DEFAULT_EVENTS_PER_EXECUTION = 1000;
/** More than a new execution starts with, so that each one gets something done. */
const FEWEST_EVENTS = 8;

export async function agentRun(request: RunRequest): Promise<RunResult> {
  const state = stateFor(request);
  const execution = new Execution(state, CancellationScope.current());
  // Cancelling interrupts the work in flight; the run itself goes on until that work has reported.
  return CancellationScope.nonCancellable(async () => {
    await execution.run();
    const result = resultOf(state);
    if (!result) return makeContinueAsNewFunc({ memo: memoToCarry(state) })({ agent: state.agent, carried: state });
    if (result.status !== 'cancelled') return result;
    if (state.parent)
      await tell(state.parent.id, childCancelled, { call: state.parent.call, result: result as ChildResult });
    throw new CancelledFailure('The run was cancelled');
  });
}

function stateFor(request: RunRequest): RunState {
  const { workflowId, runId, firstExecutionRunId, continuedFromExecutionRunId, parent } = workflowInfo();
  const { carried } = (request ?? {}) as { carried?: RunState };
  if (carried && continuedFromExecutionRunId) {
    // This fails the task and not the run, so a newer worker can take it.
    if (carried.format > FORMAT)
      throw new Error(`The run has format ${carried.format}. Upgrade Loopwright on this worker.`);
    return carried;
  }
  // The runs of a cron schedule share a first execution, and must not share idempotency keys.
  const key = continuedFromExecutionRunId ? runId : firstExecutionRunId;
  return start(request, { id: workflowId, key, now: Date.now(), isChild: parent !== undefined });
}

/** One Temporal execution of a run. */
class Execution {
  #changed = false;
  #wake?: () => void;
  #outstanding = 0;
  readonly #cancelledChildren = new Map<number, ChildResult>();
  readonly #publisher: Publisher;

  constructor(
    private readonly state: RunState,
    private readonly root: CancellationScope,
  ) {
    const change =
      <Message>(apply: (message: Message) => unknown) =>
      (message: Message) => {
        tick(state, Date.now());
        apply(message);
        this.#change();
      };
    this.#publisher = new Publisher(state, (work) => this.#track(work));
    root.cancelRequested.catch(() => this.#change());
    listen(
      childWaiting,
      change((report) => onChildWaiting(state, report)),
    );
    listen(childCancelled, ({ call, result }) => this.#cancelledChildren.set(call, result));
    if (state.parent)
      listen(
        parentDecided,
        change((verdict) => decide(state, verdict)),
      );
    setHandlers(state, () => this.#change());
  }

  /** Returns when the run has ended, or should continue as new. */
  async run(): Promise<void> {
    const { state } = this;
    const changed = () => this.#changed;
    for (;;) {
      this.#changed = false;
      if (this.root.consideredCancelled) cancel(state);
      if (this.#isQuiet() && this.#historyIsLong() && state.phase.kind !== 'ended') {
        this.#publisher.publish();
        // Publishing may begin to tell the parent or `onWaiting` of a request, which continuing as new would drop.
        if (this.#isQuiet()) return;
      }
      const commands = next(state, Date.now());
      for (const command of commands) this.#carryOut(command);
      // A quick read ends within this workflow task, and nobody can see the run before then.
      if (!commands.some((command) => command.kind === 'tool' && command.mode === 'quick')) this.#publisher.publish();
      if (state.phase.kind === 'ended') return this.#isQuiet() ? undefined : condition(() => this.#isQuiet());
      const at = wakeAt(state);
      // Each condition that comes true costs the worker another entry into the sandbox, and a promise does not.
      if (at === undefined) await new Promise<void>((resolve) => (this.#wake = resolve));
      else await condition(changed, Math.max(1, at - Date.now()), { summary: waitSummary(state) });
    }
  }

  #carryOut(command: Command): void {
    if (command.kind === 'forward') return this.#track(tell(command.id, parentDecided, command.verdict));
    // What starts after a cancellation only settles a write, and must not be cancelled in turn.
    const scope = this.state.cancelled ? CancellationScope.current() : this.root;
    const work = () => (command.kind === 'delegate' ? runChild(command, this.#cancelledChildren) : perform(command));
    this.#track(scope.run(work), (outcome) => {
      settle(this.state, command, outcome, Date.now());
      this.#change();
    });
  }

  #track<T>(work: Promise<T>, then?: (value: T) => void): void {
    this.#outstanding += 1;
    void work.then((value) => {
      this.#outstanding -= 1;
      then?.(value);
    });
  }

  #change(): void {
    this.#changed = true;
    this.#wake?.();
  }

  #isQuiet(): boolean {
    return this.#outstanding === 0 && allHandlersFinished();
  }

  #historyIsLong(): boolean {
    const { continueAsNewSuggested, historyLength } = workflowInfo();
    const { settings, cancelled, forwards } = this.state;
    const limit = Math.max(FEWEST_EVENTS, settings?.eventsPerExecution ?? DEFAULT_EVENTS_PER_EXECUTION);
    const isLong = continueAsNewSuggested || historyLength >= limit;
    // A request to cancel does not carry over to the next execution.
    return isLong && !cancelled && forwards.length === 0;
  }
}
