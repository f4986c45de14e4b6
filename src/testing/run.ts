// Drives the loop and its activities in this process, with no server and a clock that skips waits.
import { randomUUID } from 'node:crypto';
import { callModel } from '../activities/call-model';
import { notify, verify } from '../activities/hooks';
import { createHost, type Host } from '../activities/host';
import { checkEdit } from '../activities/plan-calls';
import { runTool } from '../activities/run-tool';
import type { Agents, ContextOf, InputOf, OutputOf } from '../agents/agent';
import { buildCatalog } from '../agents/catalog';
import type { Approval, Budget, PendingRequest, Rejection, RunEvent, RunResult } from '../contract';
import type { Logger } from '../log';
import { budgetAsJson } from '../loop/budget';
import { onChildWaiting } from '../loop/children';
import { handOver } from '../loop/follow-up';
import { next, settle, start, wakeAt } from '../loop/loop';
import { decide, receiveDecision } from '../loop/people';
import type { OpenRequest, RunState } from '../loop/state';
import type { ChildResult, Command, Delegation, Outcome, Work } from '../loop/tasks';
import { resultOf, sourceOf } from '../loop/views';
import { memoryStore } from '../store/memory';

/** A scripted person's word on a request. With none, the request is left to expire. */
export type ScriptedDecision =
  | ({ decision: 'approve' } & Partial<Omit<Approval, 'requestId'>>)
  | ({ decision: 'reject' } & Partial<Omit<Rejection, 'requestId'>>);

export interface TestRunOptions<Context = unknown> {
  id?: string;
  budget?: Budget;
  context?: Context;
  after?: string;
  onIncomplete?: 'return' | 'wait';
  decide?: (request: PendingRequest) => ScriptedDecision | undefined | Promise<ScriptedDecision | undefined>;
}

export type TestResult<Output> = RunResult<Output> & { id: string; events: (RunEvent & { runId: string })[] };

export interface TestRunner<A extends Agents> {
  run<Name extends keyof A & string>(
    agent: Name,
    input: InputOf<A[Name]>,
    options?: TestRunOptions<ContextOf<A[Name]>>,
  ): Promise<TestResult<OutputOf<A[Name]>>>;
}

const ignore = () => undefined;
const SILENT: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };

/** The runs of one runner share a store, so they can follow up on each other. */
export function testRunner<A extends Agents>(agents: A, { logger = SILENT }: { logger?: Logger } = {}): TestRunner<A> {
  const host = createHost({
    agents: buildCatalog(agents),
    store: memoryStore(),
    namespace: 'test',
    log: logger,
    settings: {},
  });
  const runs = new Map<string, RunState>();
  return {
    async run(agent, input, { id = randomUUID(), decide: person, budget, ...rest } = {}) {
      const tree = new RunTree(await host, runs, person);
      const state = tree.start(id, { agent, input, budget: budgetAsJson(budget), ...rest }, false);
      await tree.drive(state);
      return { ...(overTheWire(resultOf(state)) as RunResult<never>), id, events: tree.events };
    },
  };
}

const overTheWire = <T>(value: T): T => JSON.parse(JSON.stringify(value)) as T;

/** One run and its sub-agents. */
class RunTree {
  readonly events: TestResult<unknown>['events'] = [];
  readonly #live = new Map<RunState, (outcome: Outcome) => void>();
  readonly #published = new Map<RunState, OpenRequest[]>();
  readonly #asked = new Set<string>();
  readonly #busy = new Set<Promise<void>>();
  #skipped = 0;
  readonly #now = () => Date.now() + this.#skipped;

  constructor(
    private readonly host: Host,
    private readonly runs: Map<string, RunState>,
    private readonly person: TestRunOptions['decide'],
  ) {}

  start(id: string, request: object, isChild: boolean, onEnd: (outcome: Outcome) => void = ignore): RunState {
    const state = start(overTheWire(request), { id, key: randomUUID(), now: this.#now(), isChild });
    this.runs.set(id, state);
    this.#live.set(state, onEnd);
    return state;
  }

  async drive(root: RunState): Promise<void> {
    while (this.#live.has(root)) {
      let moved = false;
      for (const state of this.#live.keys()) moved = this.#turn(state) || moved;
      // Taken before the next await, during which quick work can end.
      const busy = [...this.#busy];
      if (moved || (await this.#askPerson(root))) continue;
      if (busy.length > 0) await Promise.race(busy);
      else this.#skipToNextWake();
    }
  }

  /** Returns whether another run of the tree may now have something to do. */
  #turn(state: RunState): boolean {
    const commands = next(state, this.#now());
    for (const command of commands) this.#carryOut(state, command);
    for (const event of state.events.splice(0)) {
      this.events.push({ ...event, runId: state.id });
      this.host.telemetry.record(sourceOf(state), event);
    }
    const result = resultOf(state);
    if (result) {
      this.#live.get(state)?.({ kind: 'child_ended', result: overTheWire(result) as ChildResult });
      return this.#live.delete(state);
    }
    const parent = state.parent && this.#published.get(state) !== state.requests && this.runs.get(state.parent.id);
    this.#published.set(state, state.requests);
    if (parent) onChildWaiting(parent, overTheWire({ call: state.parent?.call ?? 0, requests: state.requests }));
    return Boolean(parent) || commands.some(({ kind }) => kind === 'forward' || kind === 'delegate');
  }

  #carryOut(state: RunState, command: Command): void {
    const report = (outcome: Outcome) => settle(state, command as Work | Delegation, outcome, this.#now());
    if (command.kind === 'delegate') return void this.start(command.id, command.request, true, report);
    if (command.kind === 'forward') return void decide(this.runs.get(command.id) ?? state, command.verdict);
    const work = this.#perform(state, overTheWire(command)).then((outcome) => {
      this.#busy.delete(work);
      report(overTheWire(outcome));
    });
    this.#busy.add(work);
  }

  async #perform(state: RunState, { kind, task }: Work): Promise<Outcome> {
    const job = { runId: state.id, signal: new AbortController().signal };
    if (kind === 'model') return callModel(this.host, task, job);
    if (kind === 'verify') return verify(this.host, task, job);
    // There is no workflow to hold up here, so a read gets its whole timeout at once.
    if (kind === 'tool') return runTool(this.host, { ...task, quick: undefined }, job);
    const earlier = this.runs.get(task.after);
    if (earlier?.phase.kind === 'ended') return { kind: 'recalled', handover: handOver(earlier) };
    return { kind: 'broken', reason: 'invalid_input', message: `after: this runner has no ended run "${task.after}".` };
  }

  async #askPerson(root: RunState): Promise<boolean> {
    const open = root.requests.find(({ request }) => !this.#asked.has(request.requestId));
    if (!open) return false;
    const { request, key, head } = open;
    const { requestId } = request;
    this.#asked.add(requestId);
    const agent = root.settings?.notifies ? root.agent : request.agent;
    await notify(
      this.host,
      { agent, runId: root.id, request, key, head },
      { runId: root.id, signal: new AbortController().signal },
    ).catch(ignore);
    const scripted = await this.person?.(request);
    if (!scripted) return true;
    const { decision, ...fields } = scripted;
    const sent = overTheWire({ by: 'test', ...fields, requestId, budget: budgetAsJson((fields as Approval).budget) });
    const surroundings = { checkEdit: checkEdit.bind(null, this.host), now: this.#now };
    const reply = await receiveDecision(root, decision === 'approve' ? 'approved' : 'rejected', sent, surroundings);
    if ('refusal' in reply) throw new Error(`The scripted decision was refused: ${reply.refusal}`);
    return true;
  }

  #skipToNextWake(): void {
    const at = Math.min(...[...this.#live.keys()].map((state) => wakeAt(state) ?? Infinity));
    if (at === Infinity)
      throw new Error('The run waits for a person, and its request never expires. Decide it with the decide option.');
    this.#skipped += Math.max(0, at - this.#now());
  }
}
