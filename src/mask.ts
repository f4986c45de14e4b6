// Masks what logs, spans, events and Temporal summaries show. Every repetition is bounded, so long text stays linear.
import { head, isRecord, oneLine } from './text';

/** Field names that hide their value wherever they end a name, as in `dbPassword`. */
const PRIVATE_WORD =
  'passw(?:or)?d|passphrase|secret|token|(?:api|access|private|secret)[_-]?key|authorization|cookie|credentials?|' +
  '(?:phone|mobile|card)[_-]?number|phone|cv[cv]';
const PRIVATE_NAME = new RegExp(`(?:${PRIVATE_WORD})$`, 'i');

/** A value after `name:` or `name=`. It may be quoted, inside JSON that is itself quoted, or a flat list or object. */
const VALUE = [
  String.raw`"(?:\\.|[^"\\]){1,4000}"?`,
  String.raw`\\"[^"]{1,4000}"?`,
  `'[^']{1,4000}'?`,
  String.raw`\[[^\]]{1,4000}\]?|\{[^}]{1,4000}\}?`,
  String.raw`(?:Bearer |Basic )?[^\s"',;&}]{1,4000}`,
].join('|');
const valueOf = (names: string) => new RegExp(String.raw`((?:${names})\\?["']?\s{0,3}[:=]\s{0,3})(?:${VALUE})`, 'gi');

/** Not inside a longer id. An escaped line break, as in JSON, does not count as a letter. */
const ALONE = String.raw`(?<!(?<!\\)\w|\w[.-])`;
const alone = (pattern: string) => new RegExp(String.raw`${ALONE}(?:${pattern})(?!-?\w)`, 'g');

/** A first group is context, and stays visible. */
const PATTERNS: [label: string, pattern: RegExp, holds?: (match: string) => boolean][] = [
  ['[secret]', /(:\/\/[^\s:/@]{0,100}:)[^\s@/]{1,200}(?=@)/g],
  ['[secret]', /\b(Bearer |Basic )(?![A-Za-z][a-z-]{0,30}(?![\w~+/=-]))[\w.~+/=-]{8,4000}/g],
  ['[secret]', /(\b|\\n)(?:[sr]k|gsk|xai|gh[pousr]|github_pat|xox[abprs]|whsec|glpat)[-_][\w-]{8,300}/g],
  ['[secret]', /(\b|\\n)(?:A[KS]IA[A-Z\d]{16}|(?:AIza|eyJ)[\w.-]{16,4000})/g],
  ['[secret]', /-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[^-]{0,8000}/g],
  ['[email]', /(?<![\p{L}\d._%+-])[\p{L}\d._%+-]{1,200}(?:@|%40)(?:[\p{L}\d-]{1,63}\.){1,6}\p{L}{2,24}/gu],
  ['[card]', alone(String.raw`\d{13,19}|\d{4}(?:[ -]\d{4}){3}|\d{4}[ -]\d{6}[ -]\d{4,5}`), isCard],
  ['[phone]', alone(String.raw`\+\d(?:[ ().-]{0,2}\d){7,14}|0\d{2,4} \d{3,4} ?\d{3,4}`), isNotDecimal],
  ['[phone]', alone(String.raw`(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}`)],
  ['[masked]', valueOf(PRIVATE_WORD)],
];

/** One number in ten passes the check digit, so it must also have a card scheme's prefix and length. */
function isCard(match: string): boolean {
  const number = match.replace(/\D/g, '');
  if (!/^(?:4\d{12}|3[0468]\d{12}|3[47]\d{13}|(?:2[2-7]|5\d)\d{14}|(?:35|[46]\d)\d{14}(?:\d{3})?)$/.test(number))
    return false;
  const digits = Array.from(number, Number).reverse();
  const sum = digits.reduce((total, digit, index) => total + (index % 2 ? digit * 2 - (digit > 4 ? 9 : 0) : digit), 0);
  return sum % 10 === 0;
}

function isNotDecimal(match: string): boolean {
  return !/^\+\d+\.\d+$/.test(match);
}

/** What a run knows to be sensitive, beyond what can be told by its shape. */
export interface Known {
  values?: readonly string[];
  /** From `fieldPattern`. */
  fields?: RegExp;
}

/** Finds the values of the named fields in text. */
export const fieldPattern = (names: readonly string[]): RegExp | undefined =>
  names.length > 0 ? valueOf(String.raw`(?<!\w)(?:${names.map(literally).join('|')})`) : undefined;

const literally = (text: string): string => text.replace(/[^\w\s]/g, '\\$&');

type Hit = [start: number, end: number, label: string];

/** Masking reads this far past a cut, so that it does not miss what the cut splits. */
const LOOKAHEAD = 300;
/** A known value is found by its start. One that is longer than is kept hides all that follows. */
const VALUE_CHARS = { least: 3, wholeWord: 8, sought: 100, kept: 1000 };

function findPattern(hits: Hit[], text: string, [label, pattern, holds]: (typeof PATTERNS)[number]): void {
  pattern.lastIndex = 0;
  for (let match; (match = pattern.exec(text));) {
    if (!holds || holds(match[0])) hits.push([match.index + (match[1]?.length ?? 0), pattern.lastIndex, label]);
  }
}

function findValue(hits: Hit[], text: string, value: string): void {
  const sought = value.slice(0, VALUE_CHARS.sought);
  for (let at = text.indexOf(sought); at >= 0; at = text.indexOf(sought, at + sought.length)) {
    const end = value.length >= VALUE_CHARS.kept ? Infinity : at + value.length;
    const inLongerWord = /(?<!\\)\w$/.test(text.slice(Math.max(0, at - 2), at)) || /\w/.test(text.charAt(end));
    if (value.length >= VALUE_CHARS.wholeWord || !inLongerWord) hits.push([at, end, '[masked]']);
  }
}

/** Masks e-mail addresses, phone and card numbers, secrets and what is `known`, in the first `max` characters. */
export function maskText(whole: string, { values = [], fields }: Known = {}, max = whole.length): string {
  const text = whole.slice(0, max + LOOKAHEAD);
  const hits: Hit[] = [];
  for (const value of values) findValue(hits, text, value);
  if (fields) findPattern(hits, text, ['[masked]', fields]);
  for (const pattern of PATTERNS) findPattern(hits, text, pattern);

  let shown = '';
  let at = 0;
  for (const [start, end, label] of hits.sort((a, b) => a[0] - b[0])) {
    if (start >= max) break;
    if (start >= at) shown += text.slice(at, start) + (text[start] === '"' ? `"${label}"` : label);
    at = Math.max(at, end);
  }
  return shown + head(text.slice(at), Math.max(0, max - at)) + (whole.length > Math.max(max, at) ? '…' : '');
}

/** The start of a text in one masked line. It reads some more than it shows, since masks and joined lines are shorter. */
export const maskedLine = (text: string, max: number, known?: Known): string =>
  oneLine(maskText(text, known, max + 100), max);

/** The names of the fields that a schema marks as sensitive. The empty name stands for the whole value. */
export type SensitiveFields = ReadonlySet<string>;

const isHidden = (name: string, fields: SensitiveFields): boolean => fields.has(name) || PRIVATE_NAME.test(name);

/** JSON without the values of sensitive fields. */
export const maskedJson = (value: unknown, fields: SensitiveFields): string =>
  JSON.stringify(value, (name, inner: unknown) => (isHidden(name, fields) ? '[masked]' : inner));

/** The values of sensitive fields, as they would be echoed in plain text and in JSON. */
export function sensitiveValues(value: unknown, fields: SensitiveFields, name = ''): string[] {
  if (isHidden(name, fields)) return leavesOf(value).flatMap(echoesOf);
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) => sensitiveValues(inner, fields, key));
}

function echoesOf(leaf: unknown): string[] {
  const text = typeof leaf === 'string' || typeof leaf === 'number' ? String(leaf).trim() : '';
  if (text.length < VALUE_CHARS.least) return [];
  const kept = head(text, VALUE_CHARS.kept + 1);
  return [...new Set([kept, JSON.stringify(kept).slice(1, -1)])];
}

export const leavesOf = (value: unknown): unknown[] =>
  Array.isArray(value) || isRecord(value) ? Object.values(value).flatMap(leavesOf) : [value];

/** The values of environment variables whose names say that they are secret. */
export const secretsIn = (environment: Record<string, string | undefined>): string[] =>
  Object.entries(environment).flatMap(([name, value = '']) =>
    /(?:key|token|secret|password|credential)s?(?:_\d+)?$/i.test(name) && value.length >= 8 ? value : [],
  );
