// What requests cost, and what they still show. Nothing here uses the product's own estimates or its name extractor.
import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import type { AssistantMessage, Message, ModelRequest } from '../../src/models/model';

export type Request = Pick<ModelRequest, 'instructions' | 'tools' | 'messages'>;

/** Around each message and each call, as in OpenAI's chat format. */
const FRAMING_TOKENS = 4;
const PRICE = { cached: 0.1, fresh: 1.25 };
const AS_TEXT = { disallowedSpecial: new Set<string>() };

export const tokensIn = (text: string): number => countTokens(text, AS_TEXT);

const textsOf = (message: Message): string[] => [
  message.text,
  ...(message.role === 'assistant' ? message.calls.map((call) => `${call.name} ${call.arguments}`) : []),
];

/** Adds up a sequence of requests. */
export class Meter {
  tokens = 0;
  cost = 0;
  #previous: string[] = [];
  readonly #sizes = new Map<string, number>();

  /** The cache covers the leading parts that equal those of the request before. */
  send(request: Request): void {
    const parts = partsOf(request);
    const changed = parts.findIndex((part, at) => part !== this.#previous[at]);
    const fresh = changed < 0 ? 0 : this.#count(parts.slice(changed));
    const all = this.#count(parts);
    this.tokens += all;
    this.cost += (all - fresh) * PRICE.cached + fresh * PRICE.fresh;
    this.#previous = parts;
  }

  #count(parts: string[]): number {
    return parts.reduce((sum, part) => {
      if (!this.#sizes.has(part)) this.#sizes.set(part, FRAMING_TOKENS + tokensIn(part));
      return sum + (this.#sizes.get(part) ?? 0);
    }, 0);
  }
}

const partsOf = ({ tools, instructions, messages }: Request): string[] =>
  [tools.length > 0 ? JSON.stringify(tools) : '', instructions, ...messages.flatMap(textsOf)].filter(Boolean);

export function sizeOf(request: Request): number {
  const meter = new Meter();
  meter.send(request);
  return meter.tokens;
}

/** A run of letters, digits and `_ . / -`, four or longer, with a letter and one of `_ . /`, a digit or camelCase. */
const identifiersIn = (text: string): string[] =>
  (text.match(/\w(?:[\w./-]*\w)?/g) ?? []).filter(
    (word) => word.length >= 4 && /[a-z]/i.test(word) && /[_./\d]|[a-z][A-Z]/.test(word),
  );

/** A wider net, which catches plain words and numbers too. */
const wordsIn = (text: string): string[] => text.match(/\w{4,}/g) ?? [];

export interface Share {
  found: number;
  of: number;
}

/** Of what the reply's arguments use and the whole transcript held, how much the request that was sent still held. */
export function recall(reply: AssistantMessage, whole: Request, sent: Request): Record<'names' | 'words', Share> {
  const used = reply.calls.flatMap((call) => valuesIn(call.arguments)).join('\n');
  const [before, shown] = [readable(whole), readable(sent)];
  const share = (terms: string[]): Share => {
    const known = [...new Set(terms)].filter((term) => before.some((text) => text.includes(term)));
    return { found: known.filter((term) => shown.some((text) => text.includes(term))).length, of: known.length };
  };
  return { names: share(identifiersIn(used)), words: share(wordsIn(used)) };
}

const readable = (request: Request): string[] => partsOf(request).reverse();

function valuesIn(json: string): string[] {
  const values: string[] = [];
  try {
    JSON.parse(json, (_, value: unknown) => typeof value === 'object' || values.push(String(value)));
    return values;
  } catch {
    return [json];
  }
}

export interface Score {
  whole: { tokens: number; cost: number };
  sent: { tokens: number; cost: number };
  names: Share;
  words: Share;
}

/** Compares the requests that were sent with sending the whole transcript each time. */
export class Scorer {
  readonly #whole = new Meter();
  readonly #sent = new Meter();
  readonly #recalled: ReturnType<typeof recall>[] = [];

  step(reply: AssistantMessage, whole: Request, sent: Request): void {
    this.#whole.send(whole);
    this.#sent.send(sent);
    this.#recalled.push(recall(reply, whole, sent));
  }

  /** A request that only the product makes, such as one for a summary. */
  extra(sent: Request): void {
    this.#sent.send(sent);
  }

  get score(): Score {
    return {
      whole: { tokens: this.#whole.tokens, cost: this.#whole.cost },
      sent: { tokens: this.#sent.tokens, cost: this.#sent.cost },
      names: addUp(
        this.#recalled.map((step) => step.names),
        { found: 0, of: 0 },
      ),
      words: addUp(
        this.#recalled.map((step) => step.words),
        { found: 0, of: 0 },
      ),
    };
  }
}

function addUp<Key extends string>(rows: Record<Key, number>[], zero: Record<Key, number>): Record<Key, number> {
  const sum = { ...zero };
  for (const row of rows) for (const key in sum) sum[key] += row[key];
  return sum;
}

/** Percentages over the scores in sum. Savings are negative where more was sent. */
export function percentages(scores: Score[]) {
  const spent = (side: 'whole' | 'sent') =>
    addUp(
      scores.map((score) => score[side]),
      { tokens: 0, cost: 0 },
    );
  const recalled = (kind: 'names' | 'words') => {
    const { found, of } = addUp(
      scores.map((score) => score[kind]),
      { found: 0, of: 0 },
    );
    return of === 0 ? 100 : (100 * found) / of;
  };
  const saved = (what: 'tokens' | 'cost') => 100 * (1 - spent('sent')[what] / spent('whole')[what]);
  return { tokens: saved('tokens'), cost: saved('cost'), recall: recalled('names'), words: recalled('words') };
}

const TOKENS_PER_WORD = 1.4;

/** A stand-in for a model's summary: as long as the request allows, and with nothing in it to recall. */
export function fillerFor({ messages }: Request): string {
  const words = Number(/at most (\d+) words/.exec(messages.at(-1)?.text ?? '')?.[1] ?? 100);
  const fields = ['what_was_done', 'key_decisions', 'important_tools', 'open_questions', 'next_steps'];
  const filler = 'la '.repeat(Math.round((words * TOKENS_PER_WORD) / fields.length));
  return JSON.stringify(Object.fromEntries(fields.map((field) => [field, [filler]])));
}
