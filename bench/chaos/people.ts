// The callers and approvers. They repeat whatever gets no answer, send every decision twice, and contradict it late.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Approval, WaitingRequest } from 'loopwright';
import type { LoopwrightClient, RunHandle } from 'loopwright/client';
import type { Books, Limits, Page, Write } from './books';
import { diceFor } from './dice';
import type { Order } from './orders';
import type { Shop } from './shop';

type Answer = { verb: 'approve' | 'reject' } & Omit<Approval, 'requestId' | 'by'>;

const TOP_UP: Required<Limits> = { steps: 2, tokens: 2000, usd: 0.003, toolCalls: 1, retries: 1 };
const MOST_CARRY_ONS = 2;
const codeOf = (error: unknown) => (error as { code?: unknown }).code;

export class People {
  readonly #heard = new Set<string>();
  readonly #carriedOn = new Map<string, number>();
  readonly #deciding: Promise<void>[] = [];

  constructor(
    private readonly seed: string,
    private readonly books: Books,
    private readonly shop: Shop,
    private readonly client: LoopwrightClient,
    private readonly over: AbortSignal,
  ) {
    shop.on('waiting', (request) => {
      const name = `${request.runId} ${request.requestId}`;
      if (this.#heard.has(name)) return;
      this.#heard.add(name);
      this.#deciding.push(this.#decide(request).catch((error: unknown) => this.#note(name, error)));
    });
  }

  /** Starts a run and writes down how it ends. */
  async place({ id, agent, budget, onIncomplete, cancelAfterMs }: Order): Promise<void> {
    const page = this.books.open(id, budget);
    try {
      const run = await this.#insist(() => this.client.start(agent, `Handle ${id}.`, { id, budget, onIncomplete }));
      // It may have ended by then.
      if (cancelAfterMs) void sleep(cancelAfterMs).then(() => run.cancel().catch(() => {}));
      page.result = await this.#insist(() => endOf(run));
      if (page.result.ending === 'incomplete: budget') this.books.strike('budget reached');
    } catch (error) {
      this.#note(id, error);
    }
  }

  /** Resolves when the last late decision has been sent. */
  async finish(): Promise<void> {
    await Promise.all(this.#deciding);
  }

  async #decide(request: WaitingRequest): Promise<void> {
    const run = this.client.run(request.runId);
    const page = this.books.pageOf(run.id);
    await sleep(diceFor(this.seed, `delay ${run.id} ${request.requestId}`).between(0, 2000));
    if (request.agent === 'hasty') {
      while (!page.result) await sleep(500, undefined, { signal: this.over });
      return this.#contradict(run, request, 'approve');
    }
    const answer = request.kind === 'tool' ? this.#judge(page, request) : await this.#carryOn(page, run, request);
    if (!answer) return;
    const receipts = await Promise.all([this.#send(run, request, answer), this.#send(run, request, answer)]);
    this.books.strike('decision sent twice');
    if (receipts.every((receipt) => receipt?.applied)) throw new Error('A decision was applied twice');
    // One that went as a signal may not have been taken yet.
    if (receipts.some((receipt) => receipt?.applied !== undefined))
      await this.#contradict(run, request, answer.verb === 'approve' ? 'reject' : 'approve');
  }

  #judge(page: Page, request: WaitingRequest): Answer {
    const { item, cents } = request.input as Write;
    const verdict = diceFor(this.seed, `verdict ${item}`).among({ reject: 0.2, halve: 0.25 });
    if (verdict === 'reject') return { verb: 'reject' };
    const input = { item, cents: verdict === 'halve' ? Math.floor(cents / 2) : cents };
    page.approved.push({ tool: 'refund', ...input, at: Date.now() });
    return { verb: 'approve', input: verdict && input };
  }

  async #carryOn(page: Page, run: RunHandle, { requestId, reason, limit }: WaitingRequest) {
    const { pending, effects } = await this.#insist(() => wholeStatus(run));
    if (!pending.some((open) => open.requestId === requestId)) return undefined;
    const unknown = effects.find(({ outcome }) => outcome === 'unknown');
    const count = (this.#carriedOn.get(run.id) ?? 0) + 1;
    this.#carriedOn.set(run.id, count);
    if (reason === 'budget') this.books.strike('budget reached');
    const canHelp = unknown || reason === 'budget' || reason === 'model_unavailable';
    if (!canHelp || count > MOST_CARRY_ONS) return { verb: 'reject' } satisfies Answer;
    const name = (limit ?? 'retries') as keyof Limits;
    page.allowed[name] = (page.allowed[name] ?? 0) + TOP_UP[name];
    const resolve = unknown && this.shop.settle(unknown.idempotencyKey ?? '');
    return { verb: 'approve', budget: { [name]: TOP_UP[name] }, resolve } satisfies Answer;
  }

  async #contradict(run: RunHandle, request: WaitingRequest, verb: Answer['verb']): Promise<void> {
    const receipt = await this.#send(run, request, { verb });
    this.books.strike('decision sent late');
    if (receipt?.applied) throw new Error('A late decision was applied');
  }

  /** A refusal is an answer. If it was wrong, the run waits for ever and is counted as lost. */
  #send(run: RunHandle, { requestId }: WaitingRequest, { verb, ...rest }: Answer) {
    return this.#insist(() =>
      run[verb](requestId, { by: 'on-call', ...rest }).catch((error: unknown) => {
        if (codeOf(error) !== 'refused' || /Try again/.test(String(error))) throw error;
        return undefined;
      }),
    );
  }

  async #insist<T>(attempt: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await attempt();
      } catch (error) {
        if (['invalid_input', 'id_in_use', 'not_found'].includes(String(codeOf(error)))) throw error;
        await sleep(1000, undefined, { signal: this.over });
      }
    }
  }

  #note(subject: string, error: unknown): void {
    if (!this.over.aborted) this.books.mishaps.push(`${subject}: ${String(error)}`);
  }
}

async function wholeStatus(run: RunHandle) {
  const status = await run.status();
  if (status.partial) throw new Error('No worker answered');
  return status;
}

async function endOf(run: RunHandle): Promise<NonNullable<Page['result']>> {
  try {
    const result = await run.result();
    return { ending: result.status === 'ok' ? 'ok' : `${result.status}: ${result.reason}`, effects: result.effects };
  } catch (error) {
    const ending = codeOf(error);
    if (ending !== 'cancelled' && ending !== 'terminated') throw error;
    return { ending, effects: (await wholeStatus(run)).effects };
  }
}
