// What the shop, the model server and the people write down. Loopwright writes none of it.
import type { Effect } from 'loopwright';

export const FAULTS = [
  'worker killed',
  'worker killed in a write',
  'worker frozen for 8 s',
  'worker frozen for 36 s',
  'Temporal killed',
  'store killed',
  'model stalled',
  'model reset',
  'model 429',
  'model 500',
  'shop hung up before a write',
  'shop hung up after a write',
  'shop declined',
  'decision sent twice',
  'decision sent late',
  'budget reached',
  'continued as new',
] as const;
export type Fault = (typeof FAULTS)[number];

export type Limits = Partial<Record<'steps' | 'tokens' | 'usd' | 'toolCalls' | 'retries', number>>;

export interface Write {
  tool: string;
  /** Names the write within its order. No item is meant to be written twice. */
  item: string;
  cents: number;
  at: number;
}

/** One run, with its sub-agents. */
export interface Page {
  id: string;
  /** The budget that it was started with, and what people have added. */
  allowed: Limits;
  /** The most that the shop and the model server can show it to have used. */
  used: Required<Limits>;
  landed: Write[];
  /** Items whose tool began after the run had been told that the write did not happen. */
  zombies: string[];
  approved: Write[];
  /** What the run said of itself. Absent if it never ended. */
  result?: { ending: string; effects: Pick<Effect, 'tool' | 'input' | 'outcome'>[] };
}

export const orderIn = (text: string): string => /order-\d+/.exec(text)?.[0] ?? '';

export class Books {
  readonly pages = new Map<string, Page>();
  readonly struck = new Map<Fault, number>(FAULTS.map((fault) => [fault, 0]));
  /** What went wrong outside any one run. */
  readonly mishaps: string[] = [];

  open(id: string, allowed: Limits): Page {
    const used = { steps: 0, tokens: 0, usd: 0, toolCalls: 0, retries: 0 };
    const page = { id, allowed: { ...allowed }, used, landed: [], zombies: [], approved: [] };
    this.pages.set(id, page);
    return page;
  }

  /** The page of the order that an item, task or run id belongs to. */
  pageOf(text: string): Page {
    const page = this.pages.get(orderIn(text));
    if (!page) throw new Error(`"${text}" belongs to no order`);
    return page;
  }

  strike(fault: Fault, times = 1): void {
    this.struck.set(fault, (this.struck.get(fault) ?? 0) + times);
  }

  get openRuns(): number {
    return [...this.pages.values()].filter((page) => !page.result).length;
  }
}
