// Drives the loop and its activities in this process, as the workflow does on Temporal. It decides nothing.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { callModel } from '../activities/call-model';
import { notify, verify } from '../activities/hooks';
import type { Host, Job } from '../activities/host';
import { checkEdit } from '../activities/plan-calls';
import { runTool } from '../activities/run-tool';
import type { Approval, CallDecision, RunEvent } from '../contract';
import { budgetAsJson } from '../loop/budget';
import { onChildWaiting } from '../loop/children';
import { readJsonObject } from '../loop/endings';
import { handOver } from '../loop/follow-up';
import { next, settle, start, wakeAt } from '../loop/loop';
import { decide, receiveDecision, receiveMessage } from '../loop/people';
import { type Call, type OpenRequest, openCalls, type RunState } from '../loop/state';
import type { ChildResult, Command, Delegation, Outcome, Place, Work } from '../loop/tasks';
import { resultOf, sourceOf } from '../loop/views';
import { logEvent } from '../telemetry/event-log';
import { MODEL } from './options';
import type { Scenario } from './scenario';
import { withBrokenTool } from './stand-ins';

/** A call that a model made, whether or not it ran. */
export interface CallMade {
  agent: string;
  tool: string;
  input: unknown;
  decision: CallDecision;
}

export interface Surroundings {
  host: Host;
  scenario: Scenario;
  /** Every run of the runner, by id. */
  runs: Map<string, RunState>;
  realWaits: boolean;
}

export const overTheWire = <T>(value: T): T => JSON.parse(JSON.stringify(value)) as T;

const ignore = () => undefined;
const jobOf = ({ id }: RunState): Job => ({ runId: id, signal: new AbortController().signal });

/** One run and its sub-agents. */
export class RunTree {
  readonly events: (RunEvent & { runId: string })[] = [];
  readonly #calls = new Map<Call, Pick<Place, 'agent' | 'key' | 'head'>>();
  readonly #live = new Map<RunState, (outcome: Outcome) => void>();
  readonly #published = new Map<RunState, OpenRequest[]>();
  readonly #asked = new Set<string>();
  readonly #busy = new Set<Promise<void>>();
  #skipped = 0;
  readonly #now = () => Date.now() + this.#skipped;

  constructor(private readonly around: Surroundings) {}

  start(id: string, request: object, isChild = false, onEnd: (outcome: Outcome) => void = ignore): RunState {
    const state = start(overTheWire(request), { id, key: randomUUID(), now: this.#now(), isChild });
    this.around.runs.set(id, state);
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
      await (busy.length > 0 ? Promise.race(busy) : this.#passTime(root));
    }
  }

  /** The loop keeps only a preview of long arguments, so those are read from the transcript. */
  async calls(): Promise<CallMade[]> {
    const made: CallMade[] = [];
    for (const [call, { agent, key, head = '' }] of this.#calls) {
      const isStored = call.truncated || call.kind === 'invalid';
      const stored = isStored && (await this.around.host.transcripts.load(key, head)).lastReply?.calls[call.index];
      const input = stored ? (readJsonObject(stored.arguments) ?? stored.arguments) : call.input;
      made.push({ agent, tool: call.tool, input, decision: call.verdict as CallDecision });
    }
    return made;
  }

  /** Returns whether another run of the tree may now have something to do. */
  #turn(state: RunState): boolean {
    const { agent, key, head } = state;
    for (const call of openCalls(state)) this.#calls.set(call, { agent, key, head });
    const commands = next(state, this.#now());
    for (const command of commands) this.#carryOut(state, command);
    this.#publishEvents(state);
    const result = resultOf(state);
    if (result) {
      this.#live.get(state)?.({ kind: 'child_ended', result: overTheWire(result) as ChildResult });
      return this.#live.delete(state);
    }
    const changed = this.#published.get(state) !== state.requests;
    const parent = changed && state.parent && this.around.runs.get(state.parent.id);
    this.#published.set(state, state.requests);
    if (parent) onChildWaiting(parent, overTheWire({ call: state.parent?.call ?? 0, requests: state.requests }));
    return Boolean(parent) || commands.some(({ kind }) => kind === 'forward' || kind === 'delegate');
  }

  #publishEvents(state: RunState): void {
    const { log, telemetry } = this.around.host;
    const source = sourceOf(state);
    for (const event of state.events.splice(0)) {
      this.events.push({ ...event, runId: state.id });
      logEvent(log, source, event);
      telemetry.record(source, event);
    }
  }

  #carryOut(state: RunState, command: Command): void {
    const report = (outcome: Outcome) => settle(state, command as Work | Delegation, outcome, this.#now());
    if (command.kind === 'delegate') return void this.start(command.id, command.request, true, report);
    if (command.kind === 'forward') return void decide(this.around.runs.get(command.id) ?? state, command.verdict);
    const work = this.#attempt(state, overTheWire(command)).then((outcome) => {
      this.#busy.delete(work);
      if (command.kind === 'model' && !state.parent && !command.task.purpose) {
        for (const message of this.around.scenario.messagesDuring(command.task.step)) receiveMessage(state, message);
      }
      report(overTheWire(outcome));
    });
    this.#busy.add(work);
  }

  async #attempt(state: RunState, work: Work): Promise<Outcome> {
    const { host, scenario } = this.around;
    const name = work.kind === 'tool' ? work.task.tool : work.kind === 'model' ? MODEL : '';
    const fault = scenario.nextFault(name);
    if (fault === 'lost_before') return { kind: 'lost' };
    const isBroken = fault === 'throw' || fault === 'timeout';
    const outcome = await this.#perform(
      isBroken ? { ...host, agents: withBrokenTool(host.agents, name, fault) } : host,
      jobOf(state),
      work,
    );
    return fault === 'lost_after' ? { kind: 'lost' } : outcome;
  }

  async #perform(host: Host, job: Job, { kind, task }: Work): Promise<Outcome> {
    if (kind === 'model') return callModel(host, task, job);
    if (kind === 'verify') return verify(host, task, job);
    // There is no workflow to hold up here, so a read gets its whole timeout at once.
    if (kind === 'tool') return runTool(host, { ...task, quick: undefined }, job);
    const earlier = this.around.runs.get(task.after);
    if (earlier?.phase.kind === 'ended') return { kind: 'recalled', handover: handOver(earlier) };
    return { kind: 'broken', reason: 'invalid_input', message: `after: this runner has no ended run "${task.after}".` };
  }

  async #askPerson(root: RunState): Promise<boolean> {
    const open = root.requests.find(({ request }) => !this.#asked.has(request.requestId));
    if (!open) return false;
    const { host, scenario } = this.around;
    const { requestId } = open.request;
    this.#asked.add(requestId);
    await this.#notify(root, open);
    const scripted = await scenario.decisionOn(open.request);
    if (!scripted) return true;
    const { decision, ...fields } = scripted;
    const sent = overTheWire({ by: 'test', ...fields, requestId, budget: budgetAsJson((fields as Approval).budget) });
    const surroundings = { checkEdit: checkEdit.bind(null, host), now: this.#now };
    const reply = await receiveDecision(root, decision === 'approve' ? 'approved' : 'rejected', sent, surroundings);
    if ('refusal' in reply) throw new Error(`The scripted decision was refused: ${reply.refusal}`);
    return true;
  }

  /** The topmost run that lists the request and has a hook is the one that tells people. */
  async #notify(root: RunState, { request, key, head }: OpenRequest): Promise<void> {
    const teller = [...this.#live.keys()].find(
      ({ settings, requests }) =>
        settings?.notifies && requests.some((open) => open.request.requestId === request.requestId),
    );
    const task = teller && { agent: teller.agent, runId: root.id, request, key, head };
    if (task) await notify(this.around.host, task, jobOf(root)).catch(ignore);
  }

  /** Waits for people are always skipped. */
  async #passTime(root: RunState): Promise<void> {
    const runs = [...this.#live.keys()];
    const at = Math.min(...runs.map((state) => wakeAt(state) ?? Infinity));
    if (at === Infinity)
      throw new Error('The run waits for a person, and its request never expires. Decide it with the decide option.');
    const ms = Math.max(0, at - this.#now());
    if (this.around.realWaits && root.clock.running) await sleep(ms);
    else this.#skipped += ms;
  }
}
