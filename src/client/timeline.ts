// The events of a run and its sub-agents as one sequence. A sub-agent's lie between its `child_started` and the
// `tool_ended` of that call; among sub-agents that work at once, they go by time.
import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import type { RunEvent } from '../contract';
import { badCursor, readCursor, writeCursor } from './cursor';
import { Track } from './track';

/** `runId` is the run or sub-agent that the event is from. `cursor` is the place just after it. */
export type Located<Event> = Event & { runId: string; cursor: string };

type Mark = [path: string, execution: string, seq: number];

const MOST_TRACKS = 5000;

const isMark = (mark: unknown): boolean =>
  Array.isArray(mark) &&
  mark.map((part) => typeof part).join() === 'string,string,number' &&
  /^(\.a\d{1,9}){0,8} ([\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12})? \d{1,15}$/.test(mark.join(' '));

const childPath = (track: Track, event: RunEvent, type: 'child_started' | 'tool_ended'): string | undefined =>
  event.type === type ? `${track.path}.${event.callId}` : undefined;

const inOrder = (a: Step, b: Step): number => a.event.at - b.event.at || (a.track.path < b.track.path ? -1 : 1);

interface Step {
  track: Track;
  event: RunEvent;
}

/** A place in the sequence: one track for the run, and one for each sub-agent at work there. */
export class Timeline {
  /** By path. The track of the event before this place comes last. */
  readonly #tracks = new Map<string, Track>();

  constructor(
    private readonly temporal: Client,
    private readonly id: string,
  ) {}

  get tracks(): Track[] {
    return [...this.#tracks.values()];
  }

  get cursor(): string {
    return writeCursor(this.tracks.map(({ path, execution, seq }): Mark => [path, execution, seq]));
  }

  toStart(): void {
    this.#open('');
  }

  async toCursor(cursor: string): Promise<void> {
    const marks = readCursor<Mark[]>(cursor, (value) => value.length <= MOST_TRACKS && value.every(isMark));
    for (const mark of marks) this.#open(...mark);
    const root = this.#tracks.get('');
    if (!root?.execution) throw badCursor();
    await root.executions.describe(root.execution).catch(async (error: unknown) => {
      if (!(error instanceof WorkflowNotFoundError)) throw error;
      await root.executions.describe();
      throw badCursor();
    });
  }

  async toEnd(path = ''): Promise<void> {
    const track = this.#open(path);
    await track.toEnd();
    // A run never continues as new with a sub-agent at work, so the latest execution knows them all.
    const atWork = new Set<string>();
    for (const event of track.events) {
      if (event.type === 'child_started') atWork.add(event.callId);
      if (event.type === 'tool_ended') atWork.delete(event.callId);
    }
    await Promise.all([...atWork].map((call) => this.toEnd(`${path}.${call}`)));
  }

  copy(): Timeline {
    const copy = new Timeline(this.temporal, this.id);
    for (const track of this.tracks) copy.#tracks.set(track.path, track.copy());
    return copy;
  }

  /** Passes every event that has happened by now. */
  async *forward(): AsyncGenerator<{ track: Track; event: Located<RunEvent> }> {
    await Promise.all(this.tracks.map((track) => track.fetch()));
    for (let step = await this.#nextStep(); step; step = await this.#nextStep()) {
      const { track, event } = step;
      track.seq = event.seq;
      for (const ended of this.#under(childPath(track, event, 'tool_ended'))) this.#tracks.delete(ended.path);
      const started = childPath(track, event, 'child_started');
      const child = started === undefined ? undefined : this.#open(started);
      yield { track, event: this.#locate(step) };
      if (child) await child.fetch();
      if (track.isBehind) await track.fetch();
    }
  }

  async #nextStep(): Promise<Step | undefined> {
    const steps = this.tracks.flatMap((track) => (track.next ? { track, event: track.next } : [])).sort(inOrder);
    for (const step of steps) {
      const ending = this.#under(childPath(step.track, step.event, 'tool_ended'));
      // The sub-agent has closed, perhaps since it was last looked at, and its last events come first.
      if (ending.some((track) => track.next)) continue;
      await Promise.all(ending.map((track) => track.fetch()));
      return ending.some((track) => track.next) ? this.#nextStep() : step;
    }
    return undefined;
  }

  /** Passes the events before this place, latest first. `fromCursor` keeps the cursor's own event first. */
  async *backward(fromCursor: boolean): AsyncGenerator<Located<RunEvent>> {
    for (let among = fromCursor ? this.tracks.slice(-1) : this.tracks; ; among = this.tracks) {
      const step = await this.#previousStep(among);
      if (!step) return;
      const { track, event } = step;
      yield this.#locate(step);
      track.seq = event.seq - 1;
      for (const unborn of this.#under(childPath(track, event, 'child_started'))) this.#tracks.delete(unborn.path);
      const ended = childPath(track, event, 'tool_ended');
      if (ended && track.events.some((other) => childPath(track, other, 'child_started') === ended))
        await this.toEnd(ended);
    }
  }

  async #previousStep(tracks: Track[]): Promise<Step | undefined> {
    const found = await Promise.all(tracks.map(async (track) => ({ track, event: await track.previous() })));
    const steps = found.filter((step): step is Step => step.event !== undefined).sort(inOrder);
    return steps.findLast(({ track, event }) => {
      const started = this.#under(childPath(track, event, 'child_started'));
      return !steps.some((other) => started.includes(other.track));
    });
  }

  #locate({ track, event }: Step): Located<RunEvent> {
    this.#tracks.delete(track.path);
    this.#tracks.set(track.path, track);
    return { ...event, runId: track.runId, cursor: this.cursor };
  }

  #open(path: string, execution?: string, seq?: number): Track {
    const track = new Track(this.temporal, this.id, path, execution, seq);
    this.#tracks.set(path, track);
    return track;
  }

  /** The track of a sub-agent, and those of its own sub-agents. */
  #under(path: string | undefined): Track[] {
    return path === undefined ? [] : this.tracks.filter((track) => `${track.path}.`.startsWith(`${path}.`));
  }
}
