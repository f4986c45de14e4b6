import type { Message } from '../../models/model';
import { roughTokens } from './size';
import type { Item, Name } from './types';

const WORD = /https?:\/\/[^\s"'`<>()[\]\\]+|(?:[A-Z]:(?=\\))?[\p{L}\p{N}_./\\~$@#-]+/gu;
/** Joined words, a sigil, an inner capital, letters with digits, or a number too long to be a count. */
const NAME_LIKE = /[\p{L}\p{N}][./\\@-]+[\p{L}\p{N}]|_|^[./~$@#-]+\p{L}|.\p{Lu}|\p{L}\d|\d\p{L}|\d{4}/u;
const JSON_START = /^\s*[{["]/;
const JSON_ESCAPE = /\\(?:u00[01][\da-f]|[nrt"\\])/g;
const MIN_CHARS = 3;
const MAX_CHARS = 200;

/** The paths and identifiers in a text, once each and in order. */
export const namesIn = (text: string, json?: boolean): string[] => [...countNames(text, json).keys()];

function countNames(text: string, json = isJson(text)): Map<string, number> {
  const plain = json ? text.replace(JSON_ESCAPE, (escape) => (escape === '\\\\' ? '\\' : ' ')) : text;
  const words = new Map<string, number>();
  for (const word of plain.match(WORD) ?? []) words.set(word, (words.get(word) ?? 0) + 1);
  const names = new Map<string, number>();
  for (const [word, count] of words) {
    if (word.length < MIN_CHARS || word.length > MAX_CHARS) continue;
    const name = word.replace(/^\.\.\.|[.,\\-]+$/g, '');
    if (NAME_LIKE.test(name)) names.set(name, (names.get(name) ?? 0) + count);
  }
  return names;
}

export const isJson = (text: string): boolean => JSON_START.test(text);

const textsOf = (message: Message): string[] =>
  message.role === 'assistant' ? [message.text, ...message.calls.map((call) => call.arguments)] : [message.text];

export const namesOf = (message: Message): string[] => textsOf(message).flatMap((text) => namesIn(text));

/** The names that the model can already read, so that none is listed twice. */
export class ShownNames {
  readonly #names = new Set<string>();

  constructor(names: readonly string[]) {
    this.add(names);
  }

  add(names: readonly string[]): void {
    for (const name of names) {
      if (this.#names.has(name)) continue;
      this.#names.add(name);
      // `src/auth.ts` also shows `auth.ts`, and `user.id` shows `id`.
      for (const { index } of name.matchAll(/[./]/g)) this.#names.add(name.slice(index + 1));
    }
  }

  /** The first of `names` that are new and fit in `tokens`. They count as shown from now on. */
  pick(names: readonly string[], tokens: number): string[] {
    const picked: string[] = [];
    let left = tokens;
    for (const name of names) {
      if (this.#names.has(name)) continue;
      left -= roughTokens(`${name} `);
      if (left < 0) break;
      picked.push(name);
      this.add([name]);
    }
    return picked;
  }
}

/** A name that the model wrote is far likelier to be needed again than one it only read. */
const WRITTEN_WEIGHT = 4;
const HALF_LIFE_STEPS = 60;
const RANKED_NAMES = 1000;

/** Adds the names in `items` to a ranking by how often and how lately each came up. Long names must earn their room. */
export function rankNames(ranked: readonly Name[], items: readonly Item[]): Name[] {
  let age = items.filter((item) => item.kind === 'reply').length;
  const fade = () => 0.5 ** (age / HALF_LIFE_STEPS);
  const scores = new Map(ranked.map(([name, score]) => [name, score * fade()]));
  for (const item of items) {
    if (item.kind !== 'reply' && item.kind !== 'result') continue;
    if (item.kind === 'reply') age--;
    const weight = 1000 * fade() * (item.kind === 'reply' ? WRITTEN_WEIGHT : 1);
    for (const [name, count] of textsOf(item.message).flatMap((text) => [...countNames(text)])) {
      scores.set(name, (scores.get(name) ?? 0) + (weight * (1 + Math.log(count))) / Math.sqrt(roughTokens(name)));
    }
  }
  const best = [...scores].toSorted((a, b) => b[1] - a[1]).slice(0, RANKED_NAMES);
  return best.map(([name, score]) => [name, Math.floor(score)]);
}
