// The seeded order of blows. A batch of runs is started before each one, so that every blow lands on work in flight.
import { on } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ServerProcess } from '../../src/dev/process';
import type { Books, Fault } from './books';
import { type Dice, diceFor } from './dice';
import { orderFor } from './orders';
import type { People } from './people';
import type { Stage } from './stage';

const BLOWS = [
  'worker frozen for 36 s',
  'worker frozen for 8 s',
  'worker killed',
  'worker killed in a write',
  'Temporal killed',
  'store killed',
] as const satisfies Fault[];
type Blow = (typeof BLOWS)[number];

const BATCH_MS = 4000;
/** On a slow machine, the storm waits for the runs. */
const MOST_OPEN_RUNS = 150;

export class Storm {
  readonly #dice: Dice;
  readonly #runs: Promise<void>[] = [];
  readonly #restarts: Promise<void>[] = [];
  readonly #freezes: Promise<void>[] = [];
  #dealing?: Promise<void>;

  constructor(
    private readonly seed: string,
    private readonly books: Books,
    private readonly stage: Stage,
    private readonly people: People,
    private readonly over: AbortSignal,
  ) {
    this.#dice = diceFor(seed, 'storm');
  }

  /** Resolves when every run has ended. Each round deals every blow once. */
  async blow(runs: number, rounds: number, onBlow: (blow: Blow) => void): Promise<void> {
    const blows = Array.from({ length: rounds }, () => this.#dice.shuffle(BLOWS)).flat();
    for (const [index, blow] of blows.entries()) {
      await this.#until(() => this.books.openRuns < MOST_OPEN_RUNS && this.stage.fleet.healthy.size > 1);
      const batch = this.#startRuns(Math.round((runs * (index + 1)) / blows.length));
      await sleep(BATCH_MS * 0.7);
      onBlow(blow);
      this.#dealing = this.#deal(blow);
      await this.#dealing;
      await batch;
    }
    await Promise.all([...this.#runs, this.calm()]);
    await this.people.finish();
  }

  /** Resolves when no process is frozen or starting. */
  async calm(): Promise<void> {
    await this.#dealing?.catch(() => {});
    await Promise.all([...this.#restarts, ...this.#freezes]);
  }

  async #startRuns(upTo: number): Promise<void> {
    const pause = BATCH_MS / Math.max(1, upTo - this.books.pages.size);
    while (this.books.pages.size < upTo && !this.over.aborted) {
      this.#runs.push(this.people.place(orderFor(this.seed, this.books.pages.size + 1)));
      await sleep(pause);
    }
  }

  async #deal(blow: Blow): Promise<void> {
    const { fleet, temporal, store } = this.stage;
    const victim = blow === 'worker killed in a write' ? await this.#nextWriter() : this.#dice.pick([...fleet.healthy]);
    this.over.throwIfAborted();
    if (!victim) return;
    if (this.books.openRuns > 0) this.books.strike(blow);
    if (blow === 'Temporal killed' || blow === 'store killed') {
      const server = blow === 'store killed' ? store : temporal;
      // A worker that cannot reach its servers refuses to start.
      await Promise.all(this.#restarts);
      await server.stop();
      await sleep(this.#dice.between(500, 12_000), undefined, { signal: this.over });
      await server.start();
    } else if (blow.startsWith('worker killed')) this.#restarts.push(this.#replace(victim));
    else this.#freezes.push(fleet.freeze(victim, blow === 'worker frozen for 8 s' ? 8000 : 36_000, this.over));
  }

  /** The worker whose write lands next, before it has had the shop's answer. */
  async #nextWriter(): Promise<ServerProcess | undefined> {
    const { shop, fleet } = this.stage;
    try {
      for await (const [pid] of on(shop, 'landed', { signal: AbortSignal.timeout(30_000) })) {
        const writer = [...fleet.healthy].find((worker) => worker.pid === pid);
        if (writer) return writer;
      }
    } catch {
      // No write came, so this blow is not counted.
    }
    return undefined;
  }

  async #replace(worker: ServerProcess): Promise<void> {
    await this.stage.fleet.kill(worker);
    await this.stage.fleet.add().catch((error: unknown) => this.books.mishaps.push(String(error)));
  }

  async #until(holds: () => boolean): Promise<void> {
    while (!holds()) await sleep(200, undefined, { signal: this.over });
  }
}
