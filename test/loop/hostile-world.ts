// A world for the pure loop in which the model is hostile, tools and workers fail, and people decide at random.
// It keeps its own books, so that the loop's account can be checked against what really happened.
import { deduct } from '../../src/loop/budget';
import { onChildWaiting } from '../../src/loop/children';
import { tick } from '../../src/loop/clock';
import { handOver } from '../../src/loop/follow-up';
import { readDecision } from '../../src/loop/inbound';
import { cancel, next, settle, start, wakeAt } from '../../src/loop/loop';
import { decide, receiveMessage } from '../../src/loop/people';
import { reserve } from '../../src/loop/reserve';
import type { RunState } from '../../src/loop/state';
import { resultOf } from '../../src/loop/views';
import { MESSAGE, Referee } from './referee';

const TOOLS = {
  get: { kind: 'read' },
  peek: { kind: 'read', gated: true },
  poll: { kind: 'read', repeatable: true, pollMs: 5000 },
  pay: { kind: 'write' },
  put: { kind: 'write', idempotent: true },
  ship: { kind: 'write', reconciles: true },
  refund: { kind: 'write', gated: true },
  shell: { kind: 'write', repeatable: true },
  left: { kind: 'agent', agent: 'left' },
  right: { kind: 'agent', agent: 'right' },
  invented: { kind: 'invalid', error: 'There is no such tool.' },
  report_incomplete: { kind: 'report', input: {} },
};
const usd = (input: number, output: number) => (input + 4 * output) / 1e6;

/** What really happened in one run of the tree. */
class Books {
  /** By digest: the distinct keys under which a write took effect, and what the model and people asked for. */
  landed = new Map<string, string[]>();
  repeatsAsked = new Map<string, number>();
  approvals = new Map<string, number>();
  unapproved: string[] = [];
  started = new Set<number>();
  /** Writes that the world knows did not happen, until the same one does. */
  failed = new Map<string, number>();
  /** A person said that a write failed when it had not. */
  misled = false;
  /** Calls whose next attempt is a retry. */
  tried = new Set<string>();
  calls = 0;
  results: number[] = [];
  planned = new Map<number, any>();
  inputTokens = 200;
  constructor(
    public state: RunState,
    public referee: Referee,
    public onEnd?: (outcome: any) => void,
  ) {}
}

export class World {
  now = 1_700_000_000_000;
  billed = { steps: 0, inputTokens: 0, outputTokens: 0, usd: 0, toolCalls: 0, retries: 0 };
  breaches: string[] = [];
  runs = new Map<string, Books>();
  root: Books;
  budget: any;
  /** The budget, plus what people added. */
  allowed: any;
  #inFlight: { books: Books; command: any; outcome: any }[] = [];
  #live = new Set<Books>();
  #seed: number;
  #tools: string[];
  #trouble: number;

  constructor(seed: number, trees: boolean) {
    this.#seed = seed;
    this.#trouble = this.pick([0, 0.1, 0.3]);
    this.#tools = Object.keys(TOOLS).filter((name) => (TOOLS[name].kind === 'agent' ? trees : this.chance(0.7)));
    this.budget = {
      steps: 1 + this.below(trees ? 40 : 14),
      tokens: 500 + this.below(40_000),
      retries: this.below(6),
      time: this.pick([20_000, 900_000, 900_000]),
      ...(this.chance(0.3) && { toolCalls: 1 + this.below(12) }),
      ...(this.chance(0.3) && { usd: 0.001 + this.random() * 0.04 }),
      ...(this.chance(0.2) && { inputTokens: 300 + this.below(9000) }),
      ...(this.chance(0.2) && { outputTokens: 20 + this.below(6000) }),
    };
    this.allowed = { ...this.budget };
    this.root = this.#start('root', { agent: 'root', input: 'Go', budget: this.budget });
  }

  random() {
    this.#seed = (this.#seed + 0x9e3779b9) | 0;
    const mixed = Math.imul(this.#seed ^ (this.#seed >>> 16), 0x85ebca6b);
    const again = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((again ^ (again >>> 16)) >>> 0) / 2 ** 32;
  }
  below(limit: number) {
    return Math.floor(this.random() * limit);
  }
  chance(odds: number) {
    return this.random() < odds;
  }
  pick<T>(items: T[]) {
    return items[this.below(items.length)];
  }

  /** Returns the root's result, or nothing if the run is stuck or does not end. */
  run() {
    for (let turn = 0; turn < 5000; turn++) {
      for (const books of this.#live) this.#turn(books);
      if (!this.#live.has(this.root)) return resultOf(this.root.state);
      if (!this.#somethingHappens()) return undefined;
    }
    return undefined;
  }

  #start(id: string, request: object, parent?: Books, onEnd?: (outcome: any) => void) {
    const referee = new Referee((rule) => this.breaches.push(`${id}: ${rule}`), parent?.referee);
    const books = new Books(start(request, { id, key: id, now: this.now, isChild: id !== 'root' }), referee, onEnd);
    this.runs.set(id, books);
    this.#live.add(books);
    return books;
  }

  #turn(books: Books) {
    // Continuing as new: only what JSON carries survives.
    const quiet = !this.#inFlight.some((work) => work.books === books) && this.#live.size === 1;
    if (quiet && this.chance(0.03)) books.state = JSON.parse(JSON.stringify(books.state));
    const { state } = books;
    for (const command of next(state, this.now)) this.#carryOut(books, command);
    state.events.length = 0;
    const result = resultOf(state);
    if (result) {
      this.#live.delete(books);
      books.results.push(...resultNumbers(handOver(state).unsent));
      books.onEnd?.({ kind: 'child_ended', result });
    } else if (state.parent)
      onChildWaiting(this.runs.get(state.parent.id)!.state, { call: state.parent.call, requests: state.requests });
  }

  #carryOut(books: Books, command: any) {
    if (command.kind === 'forward') {
      const child = this.runs.get(command.id)!;
      this.#noteApproval(child, command.verdict);
      return void decide(child.state, command.verdict);
    }
    const beside = this.#inFlight.flatMap((work) => (work.books === books ? work.command : []));
    books.referee.sees(books.state, command, beside);
    if (command.kind === 'delegate') {
      this.billed.toolCalls += 1;
      return void this.#start(command.id, structuredClone(command.request), books, (outcome) => {
        const { digest } = books.planned.get(command.call);
        books.referee.seesChildEnd(command.call, digest, this.runs.get(command.id)!.referee, outcome.result);
        this.#inFlight.push({ books, command, outcome });
      });
    }
    const outcome = this.chance(this.#trouble / 4)
      ? { kind: 'not_started', reason: 'The store is down.' }
      : this.#perform(books, command);
    this.#inFlight.push({ books, command, outcome });
  }

  #somethingHappens() {
    const { state } = this.root;
    if (this.chance(0.002)) for (const books of this.#live) cancel(books.state);
    else if (this.chance(0.04)) this.root.referee.unread += Number(receiveMessage(state, { text: MESSAGE }));
    else if (state.requests.length > 0 && this.chance(0.7)) this.#personDecides();
    else if (this.#inFlight.length > 0) {
      const [{ books, command, outcome }] = this.#inFlight.splice(this.below(this.#inFlight.length), 1);
      // Its twin may have been rejected while it was in flight.
      if (outcome.kind === 'returned') books.failed.delete(`${command.task.tool}${command.task.input.id}`);
      settle(books.state, command, outcome, (this.now += this.below(1500)));
    } else {
      // A parent has yet to hear of what its sub-agents did in this turn.
      for (let round = 0; round < 6; round++) for (const books of this.#live) this.#turn(books);
      if (this.#inFlight.length > 0 || !this.#live.has(this.root)) return true;
      const at = Math.min(...[...this.#live].map((books) => wakeAt(books.state) ?? Infinity));
      this.now = at;
      return at !== Infinity;
    }
    return true;
  }

  #personDecides() {
    const { state } = this.root;
    const { request, needsResolve } = this.pick(state.requests);
    const sent: any = { requestId: this.chance(0.05) ? 'r99' : request.requestId, by: 'on-call' };
    const approves = this.chance(request.kind === 'tool' ? 0.75 : 0.6);
    if (approves && request.limit)
      sent.budget = { [request.limit]: { usd: 0.01, steps: 3, toolCalls: 3, retries: 2 }[request.limit] ?? 4000 };
    if (approves && needsResolve) sent.resolve = this.pick(['done', 'failed']);
    const reading = readDecision(state, approves ? 'approved' : 'rejected', sent);
    if (!('verdict' in reading)) return;
    const { verdict } = reading;
    if (approves && request.tool === 'refund' && request.kind === 'tool' && this.chance(0.2))
      verdict.edit = this.#plan('refund');
    for (const [name, amount] of Object.entries<number>(sent.budget ?? {})) this.allowed[name] += amount;
    if (sent.resolve === 'failed') for (const books of this.runs.values()) books.misled = true;
    if (sent.resolve === 'done') for (const books of this.runs.values()) books.referee.broken.delete(request.tool!);
    tick(state, this.now);
    this.#noteApproval(this.root, verdict);
    decide(state, verdict);
  }

  #noteApproval(books: Books, { requestId, decision, edit }: any) {
    const open = books.state.requests.find(({ request }) => request.requestId === requestId);
    const call = open && !open.fromChild && books.planned.get(open.call!);
    if (!call) return;
    books.referee.seesDecision(open.call!, { ...call, ...edit, repeat: call.repeat || edit }, decision, books.calls);
    if (edit) books.planned.set(open.call!, { ...call, ...edit });
    if (edit && call.repeat) count(books.repeatsAsked, edit.digest);
    if (decision === 'approved') count(books.approvals, `${open.call} ${(edit ?? call).digest}`);
    else if (decision === 'rejected' && call.kind === 'write' && !call.repeatable)
      books.failed.set(call.digest, open.call!);
  }

  #perform(books: Books, { kind, task }: any) {
    if (kind === 'model') return this.#model(books, task);
    if (kind === 'tool') return task.write ? this.#write(books, task) : this.#read(books, task);
    if (this.chance(this.#trouble)) return { kind: this.pick(['lost', 'verify_threw']) };
    if (this.chance(0.5)) return { kind: 'verified', objection: 'Wrong' };
    books.failed.clear();
    books.referee.seesPass();
    return { kind: 'verified' };
  }

  #model(books: Books, task: any) {
    const limits = task.open?.parent?.share ?? this.budget;
    const opened = task.open && {
      limits: { ...limits, time: Math.min(limits.time, this.budget.time) },
      store: 'store',
      approvalTimeoutMs: 60_000,
      waits: this.chance(0.3) || undefined,
      check: this.chance(0.2) ? 'function' : undefined,
      fallbacks: this.below(2),
      escalates: this.chance(0.3) || undefined,
    };
    const { inputTokens } = books;
    const spent = { inputTokens: 0, outputTokens: 0, cachedTokens: 0, usd: 0 };
    const reservation = () =>
      reserve(deduct(task.left ?? opened.limits, spent), {
        inputTokens,
        replyCap: 1000,
        usd: (output) => usd(inputTokens, output),
      });
    const add = (total: any, output: number) => {
      total.inputTokens += inputTokens;
      total.outputTokens += output;
      total.usd += usd(inputTokens, output);
    };
    for (const _ of task.unbilled ?? []) {
      const earlier = reservation();
      if (earlier.fits) add(spent, earlier.replyCap);
    }
    const report = { model: 'hostile', ms: 1, spent, opened };
    const reserved = reservation();
    if (!reserved.fits) return { ...report, kind: 'over_budget', limit: reserved.limit };
    if (this.chance(this.#trouble / 2))
      return { ...report, kind: 'fault', fault: this.pick(['transient', 'transient', 'unavailable']), message: 'Down' };

    const output = this.chance(0.3) ? reserved.replyCap : this.below(Math.min(100, reserved.replyCap));
    add(this.billed, output);
    if (this.chance(this.#trouble / 2)) return { kind: 'lost' };
    add(spent, output);
    this.billed.steps += 1;
    if (task.purpose) return { ...report, kind: 'said', text: this.#closingWords(books) };
    books.results.push(...resultNumbers(task.add));
    books.referee.seesShown(task.add, books.planned);
    books.inputTokens += this.below(300);
    return {
      ...report,
      kind: 'replied',
      head: 'head',
      reply: this.#reply(books),
      context: [0, 0, 0, 0, 0, 0],
      last: reserved.last,
    };
  }

  /** Claims that any write replaced any failure. */
  #closingWords({ calls, referee }: Books) {
    const replaced = Object.fromEntries(
      Array.from({ length: calls }, (_, index) => [`a${index + 1}`, `a${1 + this.below(calls)}`]),
    );
    if (this.chance(0.5)) return this.pick(['', 'All done!']);
    // The replacement of a delegation leaves no mark on any effect, so it cannot be checked.
    for (const name of referee.broken) if (!TOOLS[name]) referee.broken.delete(name);
    return JSON.stringify({ replaced });
  }

  #reply(books: Books) {
    if (this.chance(0.2) || this.#tools.length === 0) return { kind: 'answer', output: 'Done' };
    if (this.chance(0.05)) return { kind: 'unusable', why: 'Empty' };
    const calls = Array.from({ length: 1 + this.below(this.pick([1, 3, 9])) }, () => {
      const earlier = this.chance(0.25) && books.planned.get(1 + this.below(books.calls));
      const name = earlier?.tool ?? this.pick(this.#tools);
      const call = this.#plan(name === 'report_incomplete' && this.chance(0.8) ? 'get' : name, earlier?.input?.id);
      if (call.kind === 'write' && this.chance(earlier ? 0.4 : 0.05)) {
        call.repeat = true;
        count(books.repeatsAsked, call.digest);
      }
      books.planned.set(++books.calls, call);
      return call;
    });
    return { kind: 'calls', calls };
  }

  #plan(tool: string, id = this.below(3)) {
    return {
      tool,
      brief: `${tool} ${id}`,
      input: { id },
      digest: `${tool}${id}`,
      ids: `${id}`,
      key: `${tool}${id}`,
      ...TOOLS[tool],
    };
  }

  #begin(books: Books, task: any) {
    const digest = `${task.tool}${task.input.id}`;
    if (!books.started.has(task.call)) this.billed.toolCalls += 1;
    books.started.add(task.call);
    const attempt = `${task.call} ${task.reconcile} ${task.quick}`;
    if (books.tried.has(attempt)) this.billed.retries += 1;
    books.tried.add(attempt);
    const approved = books.approvals.has(`${task.call} ${digest}`);
    if (TOOLS[task.tool].gated && !approved) books.unapproved.push(digest);
    if (task.write) books.referee.seesWrite(task.call, books.planned.get(task.call), approved);
    return digest;
  }

  #report(kind: string, more = {}) {
    return { kind, content: { text: kind }, ms: 1, size: 1, preview: kind, digest: `${kind}${this.below(3)}`, ...more };
  }

  #read(books: Books, task: any) {
    this.#begin(books, task);
    if (!this.chance(this.#trouble)) return this.#report('returned');
    return this.pick([this.#report('threw'), this.#report('declined'), { kind: task.quick ? 'deferred' : 'lost' }]);
  }

  #write(books: Books, task: any) {
    const digest = this.#begin(books, task);
    const keys = books.landed.get(digest) ?? [];
    const landed = keys.includes(task.idempotencyKey);
    if (task.reconcile)
      return this.chance(0.3) ? this.#report('threw') : this.#report(landed ? 'returned' : 'declined');

    const fate = this.chance(this.#trouble) ? this.pick(['declined', 'declined', 'threw', 'lost']) : 'returned';
    const lands = fate === 'returned' || (fate !== 'declined' && this.chance(0.5));
    // Only an idempotent service ignores a key that it has seen.
    if (lands && !(landed && TOOLS[task.tool].idempotent)) books.landed.set(digest, [...keys, task.idempotencyKey]);
    if (fate === 'returned') books.referee.seesDone(task.call, digest);
    if (lands) books.failed.delete(digest);
    else if (!landed && !TOOLS[task.tool].repeatable) books.failed.set(digest, task.call);
    return fate === 'lost'
      ? { kind: fate }
      : this.#report(fate, { retryable: (fate === 'declined' && this.chance(0.3)) || undefined });
  }
}

const count = (counts: Map<string, number>, key: string) => counts.set(key, (counts.get(key) ?? 0) + 1);
const resultNumbers = (additions: any[]) => additions.filter(({ kind }) => kind === 'result').map(({ call }) => call);
