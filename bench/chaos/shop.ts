// The service behind the tools. It records every effect, and only `charge` and `refund` honour idempotency keys.
import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { WaitingRequest } from 'loopwright';
import type { Books } from './books';
import { diceFor } from './dice';

export interface ShopCall {
  tool: string;
  item: string;
  cents: number;
  key: string;
  /** The same on every attempt at a call, even when keys are broken. Only for counting calls. */
  callId: string;
  /** When the tool's code began, and in which process. */
  began: number;
  pid: number;
}

type Answer = { status: number; text?: string } | 'hang up';

const IDEMPOTENT = ['charge', 'refund'];
const FAULT_SHARES = { 'shop hung up after a write': 0.08, 'shop hung up before a write': 0.04, 'shop declined': 0.04 };

export class Shop extends EventEmitter<{ landed: [pid: number]; waiting: [WaitingRequest] }> {
  readonly #seen = new Set<string>();
  readonly #landed = new Set<string>();
  readonly #voidedAt = new Map<string, number>();
  readonly #attempts = new Map<string, number>();
  readonly #server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
    // A worker that is killed leaves half a request.
    const body = await json(request).catch(() => undefined);
    const answer = body ? await this.#serve(request.url, body) : 'hang up';
    if (answer === 'hang up') response.destroy();
    else response.writeHead(answer.status).end(answer.text);
  });

  constructor(
    private readonly seed: string,
    private readonly books: Books,
  ) {
    super();
  }

  /** Resolves to the shop's URL. */
  async open(): Promise<string> {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  /** Says what became of a write. One that has not landed is voided, so that the answer stays true. */
  settle(key: string): 'done' | 'failed' {
    if (this.#landed.has(key)) return 'done';
    if (!this.#voidedAt.has(key)) this.#voidedAt.set(key, Date.now());
    return 'failed';
  }

  async #serve(path: string | undefined, body: unknown): Promise<Answer> {
    if (path === '/waiting') {
      this.emit('waiting', body as WaitingRequest);
      return { status: 200 };
    }
    const call = body as ShopCall;
    if (path === '/settle') return { status: 200, text: this.settle(call.key) };
    this.#count(call);
    const attempt = (this.#attempts.get(call.item) ?? 0) + 1;
    this.#attempts.set(call.item, attempt);
    const dice = diceFor(this.seed, `shop ${call.item} ${attempt}`);
    // The longer results go through the store.
    const answer =
      call.tool === 'lookUp'
        ? { status: 200, text: `${call.item} is ${'in stock, '.repeat(dice.between(1, 80))}` }
        : this.#write(call, dice.among(FAULT_SHARES));
    await sleep(dice.between(5, 400));
    return answer;
  }

  /** A read may be issued again for free, and a write may not. */
  #count({ tool, item, callId }: ShopCall): void {
    const { used } = this.books.pageOf(item);
    if (!this.#seen.has(callId)) used.toolCalls += 1;
    else if (tool !== 'lookUp') used.retries += 1;
    this.#seen.add(callId);
  }

  #write({ tool, item, cents, key, began, pid }: ShopCall, trouble?: keyof typeof FAULT_SHARES): Answer {
    const page = this.books.pageOf(item);
    const voidedAt = this.#voidedAt.get(key);
    if (voidedAt !== undefined) {
      // The shop turns it away, but one that could not void keys would have taken it.
      if (began > voidedAt) page.zombies.push(`${tool} ${item} began ${began - voidedAt} ms after it was given up on`);
      return { status: 409, text: 'The key is void.' };
    }
    const receipt = { status: 200, text: `Receipt for ${item}.` };
    if (IDEMPOTENT.includes(tool) && this.#landed.has(key)) return receipt;
    if (trouble) this.books.strike(trouble);
    if (trouble === 'shop declined') return { status: 409, text: 'Declined. Try again.' };
    if (trouble === 'shop hung up before a write') return 'hang up';
    this.#landed.add(key);
    page.landed.push({ tool, item, cents, at: Date.now() });
    this.emit('landed', pid);
    return trouble ? 'hang up' : receipt;
  }
}
