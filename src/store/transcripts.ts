// A transcript is a chain of immutable segments, one for each model reply. A segment written after a compaction also
// holds a snapshot of the context, so loading never walks further back than that.
import { LRUCache } from 'lru-cache';
import { append, type Context, emptyContext, type Entry, totalTokens, type ResultEntry } from '../loop/context';
import type { Addition } from '../loop/entries';
import type { AssistantMessage } from '../models/model';
import { absoluteRef, getObject, locate, putObject, type Ref } from './objects';
import type { Origin } from './origin';
import type { Store } from './store';

/** What a run began with. It is in the run's first segment, the `o` object. */
export interface Opening extends Origin {
  agent: string;
  instructions: string;
  input: unknown;
  context?: unknown;
  /** The values to mask in the input and context, and those of the runs that this one follows or works for. */
  sensitive?: string[];
}

/** What the provider counted for the last request, beside our bound for it. */
export interface Calibration {
  reported: number;
  bound: number;
  model: string;
  /** In output tokens, over the whole run. */
  shortestReply?: number;
}

/** A snapshot's segment, and the last call that it covers. */
interface Landmark {
  ref: Ref;
  lastCall: number;
}

/** All references in a segment are absolute. */
export interface Segment {
  opening?: Opening;
  previous?: Ref;
  entries: Entry[];
  calibration?: Calibration;
  /** All of them, when they have changed or there is a snapshot. */
  sensitive?: string[];
  snapshot?: { context: Context; lastCall: number; opening?: Ref; earlier?: Landmark };
}

export interface Transcript {
  head?: Ref;
  opening: Opening;
  /** Absent until the run's first segment is written. */
  openingRef?: Ref;
  context: Context;
  lastCall: number;
  landmark?: Landmark;
  calibration?: Calibration;
  lastReply?: AssistantMessage;
  /** The values that calls have had in sensitive fields. */
  sensitive?: string[];
  /** `sensitive` has changed since the last segment. */
  learned?: true;
}

/** A tool result too long for history. `whole` is there when the model is shown less. */
export interface StoredResult {
  text: string;
  whole?: string;
}

const TRANSCRIPT_CACHE_CHARS = 48_000_000;
const RESULT_CACHE_CHARS = 4_000_000;
const ARTIFACT_CACHE_CHARS = 70_000_000;

export class Transcripts {
  /** The latest transcript of each run. */
  readonly #latest = new LRUCache<string, Transcript>({
    max: 2000,
    maxSize: TRANSCRIPT_CACHE_CHARS,
    sizeCalculation: ({ opening, context }) => 1000 + opening.instructions.length + 6 * totalTokens(context),
  });
  /** Results on their way from a tool to the next model call. */
  readonly #results = new LRUCache<Ref, { text: string; cut: boolean }>({
    maxSize: RESULT_CACHE_CHARS,
    sizeCalculation: ({ text }) => text.length + 100,
  });
  /** Artifacts that are being paged through. */
  readonly #artifacts = new LRUCache<Ref, string>({
    maxSize: ARTIFACT_CACHE_CHARS,
    sizeCalculation: (text) => text.length + 100,
    ttl: 60_000,
    ttlAutopurge: true,
  });

  constructor(private readonly store: Store) {}

  async load(key: string, head: Ref): Promise<Transcript> {
    const target = absoluteRef(key, head);
    const { run } = locate(key, head);
    const cached = this.#latest.get(run);
    if (cached?.head === target) return cached;

    const newer: [Ref, Segment][] = [];
    for (let ref: Ref | undefined = target; ref && ref !== cached?.head;) {
      const segment: Segment = await getObject(this.store, run, ref);
      newer.unshift([ref, segment]);
      ref = segment.snapshot || segment.opening ? undefined : segment.previous;
    }
    let transcript = await this.#baseFor(run, newer[0]?.[1], cached);
    for (const [ref, segment] of newer) transcript = extend(transcript, ref, segment);
    this.#latest.set(run, transcript);
    return transcript;
  }

  async #baseFor(run: string, oldest: Segment | undefined, cached: Transcript | undefined): Promise<Transcript> {
    if (oldest?.opening) return begin(oldest.opening);
    const openingRef = oldest?.snapshot?.opening;
    if (cached && (!openingRef || openingRef === cached.openingRef)) return cached;
    const { opening } = await getObject<Required<Segment>>(this.store, run, openingRef ?? '');
    return { ...begin(opening), openingRef };
  }

  /** Writes one segment and returns its name. `rewritten` is the whole context, when it is not just `entries` longer. */
  async save(
    key: string,
    from: Transcript,
    entries: Entry[],
    rewritten?: Context,
    calibration?: Calibration,
  ): Promise<Ref> {
    const segment: Segment = { previous: from.head, entries, calibration };
    if (!from.openingRef) segment.opening = from.opening;
    // A follow-up starts with a snapshot, so that it never has to walk the earlier run's chain.
    const context = rewritten ?? (segment.opening && from.head ? append(from.context, entries) : undefined);
    if (context || from.learned) segment.sensitive = from.sensitive;
    if (context) {
      segment.snapshot = {
        context,
        lastCall: lastCallIn(entries, from.lastCall),
        opening: from.openingRef,
        earlier: from.landmark,
      };
    }
    const name = await putObject(this.store, key, segment.opening ? 'o' : 's', segment);
    this.#latest.set(key, extend(from, absoluteRef(key, name), segment));
    return name;
  }

  async saveResult(key: string, result: StoredResult): Promise<Ref> {
    const name = await putObject(this.store, key, 'r', result);
    this.#results.set(absoluteRef(key, name), { text: detach(result.text), cut: result.whole !== undefined });
    return name;
  }

  /** Fetches the contents that the loop's additions refer to. */
  async resolve(key: string, transcript: Transcript, additions: Addition[]): Promise<Entry[]> {
    const entries: Entry[] = [];
    for (const addition of additions) {
      if (addition.kind !== 'result') {
        entries.push(addition);
        continue;
      }
      const { call, content, note, sameAs, write } = addition;
      let body: Partial<ResultEntry> | undefined = content && 'text' in content ? content : undefined;
      if (content && 'ref' in content) body = await this.#loadResult(absoluteRef(key, content.ref));
      if (sameAs) body = resultIn(entries, sameAs) ?? (await this.findResult(transcript, sameAs));
      entries.push({
        kind: 'result',
        call,
        text: [note, body?.text].filter(Boolean).join('\n'),
        whole: body?.whole,
        write,
      });
    }
    return entries;
  }

  async #loadResult(ref: Ref): Promise<Pick<ResultEntry, 'text' | 'whole'>> {
    const cached = this.#results.get(ref);
    if (cached) return { text: cached.text, whole: cached.cut ? ref : undefined };
    const { text, whole } = await getObject<StoredResult>(this.store, '', ref);
    return { text, whole: whole === undefined ? undefined : ref };
  }

  /** Looks back along this transcript only, so no other run's results are in reach. Snapshots let it skip. */
  async findResult({ head, lastCall, landmark }: Transcript, call: number): Promise<ResultEntry | undefined> {
    let ref = call > lastCall ? undefined : landmark && call <= landmark.lastCall ? landmark.ref : head;
    while (ref) {
      const { entries, previous, snapshot }: Segment = await getObject(this.store, '', ref);
      const found = resultIn(entries, call);
      if (found) return found;
      ref = snapshot?.earlier && call <= snapshot.earlier.lastCall ? snapshot.earlier.ref : previous;
    }
    return undefined;
  }

  /** The whole of a call's result, by the id that the model and people know it by. */
  async artifact(transcript: Transcript, id: string): Promise<string | undefined> {
    const entry = /^a[1-9]\d*$/.test(id) ? await this.findResult(transcript, Number(id.slice(1))) : undefined;
    if (!entry?.whole) return entry?.text;
    const whole =
      this.#artifacts.get(entry.whole) ?? (await getObject<StoredResult>(this.store, '', entry.whole)).whole;
    this.#artifacts.set(entry.whole, whole);
    return whole;
  }
}

export const begin = (opening: Opening): Transcript => ({ opening, context: emptyContext(), lastCall: 0 });

function extend(from: Transcript, head: Ref, { entries, snapshot, calibration, sensitive }: Segment): Transcript {
  const lastCall = snapshot?.lastCall ?? lastCallIn(entries, from.lastCall);
  return {
    head,
    opening: from.opening,
    openingRef: from.openingRef ?? head,
    context: snapshot?.context ?? append(from.context, entries),
    lastCall,
    landmark: snapshot ? { ref: head, lastCall } : from.landmark,
    calibration,
    sensitive: sensitive ?? from.sensitive,
    lastReply: entries.findLast((entry) => entry.kind === 'reply')?.message,
  };
}

const resultIn = (entries: Entry[], call: number) =>
  entries.find((entry): entry is ResultEntry => entry.kind === 'result' && entry.call === call);

const lastCallIn = (entries: Entry[], before: number): number =>
  entries.findLast((entry) => entry.kind === 'result')?.call ?? before;

/** A slice keeps the whole string that it was cut from alive; a copy does not. */
const detach = (text: string): string => structuredClone(text);
