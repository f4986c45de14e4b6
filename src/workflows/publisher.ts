// Tells the world how the run stands: events, details, memo, search attributes, the parent and `onWaiting`.
import {
  CancellationScope,
  defineQuery,
  proxySinks,
  setCurrentDetails,
  setHandler,
  type Sinks,
  upsertMemo,
  upsertSearchAttributes,
  workflowInfo,
} from '@temporalio/workflow';
import { type EventPage, MEMO_KEY, type RunEvent, type RunMemo, SEARCH_ATTRIBUTES } from '../contract';
import { handOver } from '../loop/follow-up';
import { openCalls, type OpenRequest, type RunState } from '../loop/state';
import type { Earlier } from '../loop/tasks';
import { memoOf, type Source, sourceOf } from '../loop/views';
import { notify } from './activities';
import { childWaiting, tell } from './children';
import { detailsOf } from './display';

/** Sinks are not called on replay, so logs and metrics see each event once. */
export interface EventSinks extends Sinks {
  loopwright: { events(source: Source, events: RunEvent[]): void };
}

const PAGE_EVENTS = 1000;

/** Where the results of the calls that have ended are: in the transcript, or on their way to it. */
function resultsOf(state: RunState): Earlier {
  const { store, head, unsent } = handOver(state);
  const open = new Set(openCalls(state).map((call) => call.number));
  return { store, head, unsent: unsent.filter((addition) => addition.kind === 'result' && !open.has(addition.call)) };
}

const startedAt = () => (workflowInfo().memo?.[MEMO_KEY] as RunMemo | undefined)?.startedAt;

/** The next execution's memo, so that lists show when a long run began and what it has spent. */
export function memoToCarry(state: RunState): Record<string, unknown> {
  const { memo, startTime } = workflowInfo();
  return { ...memo, [MEMO_KEY]: { ...memoOf(state), startedAt: startedAt() ?? startTime.toISOString() } };
}

export class Publisher {
  readonly #events: RunEvent[] = [];
  readonly #notifying = new Map<string, CancellationScope>();
  readonly #sinks = proxySinks<EventSinks>();
  #published: OpenRequest[];

  /** `track` holds the execution open until the promise settles. */
  constructor(
    private readonly state: RunState,
    private readonly track: (work: Promise<unknown>) => void,
  ) {
    this.#published = state.requests;
    const firstSeq = state.totals.events - state.events.length + 1;
    setHandler(defineQuery<EventPage, [number?]>('events'), (after) => {
      const from = Math.max(0, (Number(after) || 0) - firstSeq + 1);
      return {
        events: this.#events.slice(from, from + PAGE_EVENTS),
        firstSeq,
        lastSeq: firstSeq + this.#events.length - 1,
        previousExecution: firstSeq > 1 ? workflowInfo().continuedFromExecutionRunId : undefined,
        ended: state.phase.kind === 'ended' && from + PAGE_EVENTS >= this.#events.length,
        steps: state.usage.steps,
        key: state.key,
        store: state.settings?.store,
      };
    });
    setHandler(defineQuery('results'), () => resultsOf(state));
  }

  publish(): void {
    const { state } = this;
    const events = state.events.splice(0);
    if (events.length === 0 && this.#events.length > 0) return;
    this.#events.push(...events);
    this.#sinks.loopwright.events(sourceOf(state), events);
    setCurrentDetails(detailsOf(state, workflowInfo().namespace));
    const ended = events.some((event) => event.type === 'run_ended');
    if (state.requests !== this.#published || ended) this.#publishRequests();
  }

  #publishRequests(): void {
    const { state } = this;
    const { parent, requests, settings } = state;
    const memo = memoOf(state);
    upsertMemo({ [MEMO_KEY]: { ...memo, startedAt: startedAt() } });
    if (settings?.indexed) {
      upsertSearchAttributes([
        { key: { name: SEARCH_ATTRIBUTES.agent, type: 'KEYWORD' }, value: state.agent },
        { key: { name: SEARCH_ATTRIBUTES.state, type: 'KEYWORD' }, value: memo.status ?? memo.state },
      ]);
    }
    if (parent && memo.state !== 'ended') this.track(tell(parent.id, childWaiting, { call: parent.call, requests }));

    for (const { request } of this.#published) {
      if (!requests.some((open) => open.request === request)) this.#notifying.get(request.requestId)?.cancel();
    }
    const opened =
      settings?.notifies && !parent?.notifies ? requests.filter((open) => !this.#published.includes(open)) : [];
    for (const { request, key, head } of opened) {
      const scope = new CancellationScope();
      this.#notifying.set(request.requestId, scope);
      const sent = scope.run(() => notify({ agent: state.agent, runId: parent?.root ?? state.id, request, key, head }));
      this.track(sent.catch(() => undefined).finally(() => this.#notifying.delete(request.requestId)));
    }
    this.#published = requests;
  }
}
