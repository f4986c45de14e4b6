// A place in the events of one workflow: a run, or one of its sub-agents.
import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import type { EventPage, RunEvent, RunStatus } from '../contract';
import { noUsage } from '../loop/budget';
import { Executions, isCutShort, memoIn } from './executions';
import { noWorker } from './failures';

/** A worker that dies holds up queries until another takes over, so one that has answered before is waited for. */
const TRIES_ONCE_ANSWERED = 3;

export class Track {
  readonly executions: Executions;
  /** Where the run keeps its objects and how far it has got, once a page has said so. */
  place?: Pick<EventPage, 'key' | 'store' | 'steps'>;
  /** The events that have been fetched from `execution`. */
  #events: RunEvent[] = [];
  #described?: WorkflowExecutionDescription;
  #later: string[] = [];

  /** `path` is what the workflow's id adds to the root run's. `seq` is the last event before this place. */
  constructor(
    temporal: Client,
    private readonly root: string,
    readonly path: string,
    public execution = '',
    public seq = 0,
  ) {
    this.executions = new Executions(temporal, root + path);
  }

  get runId(): string {
    return this.executions.id;
  }

  /** The fetched event with this `seq`. */
  event(seq: number): RunEvent | undefined {
    return this.#events[seq - (this.#events[0]?.seq ?? 0)];
  }

  get next(): RunEvent | undefined {
    const [first] = this.#events;
    return first && this.event(Math.max(first.seq, this.seq + 1));
  }

  get events(): readonly RunEvent[] {
    return this.#events;
  }

  get isRunning(): boolean {
    return this.#described?.status.name === 'RUNNING';
  }

  /** Whether `fetch` has work to do without waiting for the run. */
  get isBehind(): boolean {
    return !this.next && this.#described?.status.name === 'CONTINUED_AS_NEW';
  }

  /** Fetches until there is a `next`, or nothing more for now. A sub-agent that has not started has nothing. */
  async fetch(): Promise<void> {
    if (!this.execution) {
      if (!(await this.#exists())) return;
      await this.#moveOn();
    }
    while (!this.next) {
      if (this.isBehind) await this.#moveOn();
      else if (this.#described && !this.isRunning) return;
      await this.#refresh(this.seq);
      if (!this.isBehind) return;
    }
  }

  /** Moves past the latest event, holding all of the latest execution's. */
  async toEnd(): Promise<void> {
    if (!(await this.#exists())) return;
    this.#enter((await this.executions.describe()).runId);
    await this.#refresh(0);
    // An execution that has just continued as new may have no event of its own yet.
    this.seq = this.#events.at(-1)?.seq ?? (await this.#seqBefore(this.execution));
  }

  /** The event before this place, from an earlier execution if need be. */
  async previous(): Promise<RunEvent | undefined> {
    if (this.seq === 0) return undefined;
    if (!this.#described) await this.#refresh(0);
    while (!this.event(this.seq)) {
      const earlier = (await this.executions.startOf(this.execution))?.previous;
      if (!earlier || !(await this.executions.startOf(earlier))) return undefined;
      this.#enter(earlier);
      await this.#refresh(0);
    }
    return this.event(this.seq);
  }

  /** The same place, with what has been fetched, to move on its own. */
  copy(): Track {
    const copy = new Track(this.executions.temporal, this.root, this.path, this.execution, this.seq);
    [copy.#events, copy.#described, copy.place] = [this.#events, this.#described, this.place];
    return copy;
  }

  async #exists(): Promise<boolean> {
    return !this.path || this.executions.isChildOf(this.runId.slice(0, this.runId.lastIndexOf('.')));
  }

  async #moveOn(): Promise<void> {
    if (this.#later.length === 0) this.#later = await this.executions.since(this.execution);
    this.#enter(this.#later.shift() ?? this.execution);
  }

  #enter(execution: string): void {
    [this.execution, this.#events, this.#described] = [execution, [], undefined];
  }

  /** Describing is free and a query is not, so it queries only when the history has grown. */
  async #refresh(after: number): Promise<void> {
    const described = await this.executions.describe(this.execution);
    if (described.historyLength !== this.#described?.historyLength) this.#events = await this.#read(described, after);
    this.#described = described;
  }

  async #read(described: WorkflowExecutionDescription, after: number): Promise<RunEvent[]> {
    const events: RunEvent[] = [];
    let page: EventPage | undefined;
    do {
      page = await this.#ask<EventPage>(described, 'events', events.at(-1)?.seq ?? after);
      events.push(...(page?.events ?? []));
    } while (page && (events.at(-1)?.seq ?? after) < page.lastSeq && page.events.length > 0);
    if (page) this.place = { key: page.key, store: page.store, steps: page.steps };
    if (!isCutShort(described) || page?.ended) return events;
    const seq = (page?.lastSeq ?? (await this.#seqBefore(described.runId))) + 1;
    return seq > after ? [...events, await this.#termination(described, seq)] : events;
  }

  async #seqBefore(execution: string): Promise<number> {
    const earlier = (await this.executions.startOf(execution))?.previous;
    if (!earlier) return 0;
    const described = await this.executions.describe(earlier);
    return (await this.#ask<EventPage>(described, 'events', Number.MAX_SAFE_INTEGER))?.lastSeq ?? 0;
  }

  /** A terminated run has no last word of its own. */
  async #termination(described: WorkflowExecutionDescription, seq: number): Promise<RunEvent> {
    const status = await this.#ask<RunStatus>(described, 'status');
    const memo = memoIn(described);
    const usage = status?.usage ?? memo?.usage ?? noUsage();
    const asks = status?.totals.asks ?? memo?.asks ?? 0;
    const at = Number(described.closeTime);
    return { seq, step: usage.steps, at, type: 'run_ended', status: 'terminated', usage, asks };
  }

  async #ask<T extends object>(
    { runId, taskQueue }: WorkflowExecutionDescription,
    name: string,
    ...args: unknown[]
  ): Promise<T | undefined> {
    for (let tries = this.place ? TRIES_ONCE_ANSWERED : 1; tries > 0; tries--) {
      const answer = await this.executions.query<T>(name, args, runId);
      if (answer !== 'unanswered') return answer === 'unborn' ? undefined : answer;
    }
    throw noWorker(taskQueue);
  }
}
