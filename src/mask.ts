// Masks what logs, spans, events and Temporal summaries show. Every repetition is bounded, so long text stays linear.
import { head, isRecord, oneLine } from './text';

const SECRET_WORD = 'password|passwd|passphrase|secret|token|api[_-]?key|private[_-]?key|authorization|credentials?';
const SECRET_NAME = new RegExp(`(?:${SECRET_WORD})$`, 'i');

const PATTERNS: [RegExp, string | ((match: string) => string)][] = [
  [/(:\/\/[^\s:/@]{0,100}:)[^\s@/]{1,200}@/g, '$1[secret]@'],
  [/\b(Bearer|Basic) [\w.~+/=-]{12,2000}/g, '$1 [secret]'],
  [
    new RegExp(
      `((?:${SECRET_WORD})\\\\?["']?\\s{0,3}[:=]\\s{0,3})(?:\\\\?"[^"]{1,500}"?|'[^']{1,500}'?|(?!Bearer |Basic )[^\\s"',;&}]{1,500})`,
      'gi',
    ),
    '$1[secret]',
  ],
  [
    /\b(?:[sprw]k|gh[pousr]|github_pat|xox[abprs]|whsec|glpat)[-_][\w-]{8,300}|\b(?:AKIA|AIza|eyJ)[\w.-]{16,2000}/g,
    '[secret]',
  ],
  [/-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[^-]{0,8000}/g, '[secret]'],
  [/[\p{L}\d._%+-]{1,64}@[\p{L}\d-]{1,63}(?:\.[\p{L}\d-]{1,63}){0,5}\.\p{L}{2,24}/gu, '[email]'],
  [/\b[2-6](?:[ -]?\d){12,18}\b/g, (match) => (passesLuhn(match) ? '[card]' : match)],
  [
    /(?<![\w.])(?:\+\d(?:[ ().-]{0,2}\d){7,14}|(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}|0\d{2,4} \d{3,4} ?\d{3,4})\b/g,
    '[phone]',
  ],
];

function passesLuhn(number: string): boolean {
  const digits = Array.from(number.replace(/\D/g, ''), Number).reverse();
  const sum = digits.reduce((total, digit, index) => total + (index % 2 ? digit * 2 - (digit > 4 ? 9 : 0) : digit), 0);
  return sum % 10 === 0;
}

/** Masks e-mail addresses, phone and card numbers, anything shaped like a secret, and the `known` values. */
export function maskText(text: string, known: readonly string[] = []): string {
  const withoutKnown = known.reduce((rest, value) => rest.replaceAll(value, '[masked]'), text);
  return PATTERNS.reduce((rest, [pattern, mask]) => rest.replace(pattern, mask as string), withoutKnown);
}

/** The start of a text in one masked line. Masking reads past the cut, so that it does not miss what the cut splits. */
export const maskedLine = (text: string, max: number, known?: readonly string[]): string =>
  oneLine(maskText(head(text, max + 300), known), max);

/** A `JSON.stringify` replacer that hides the named fields and secret-named ones, and collects the text it hid. */
export const hideFields =
  (names: ReadonlySet<string>, hidden: string[] = []) =>
  (name: string, value: unknown): unknown => {
    if (!names.has(name) && !SECRET_NAME.test(name)) return value;
    hidden.push(
      ...leavesOf(value)
        .map(String)
        .filter((text) => text.length >= 4),
    );
    return '[masked]';
  };

export const leavesOf = (value: unknown): unknown[] =>
  Array.isArray(value) || isRecord(value) ? Object.values(value).flatMap(leavesOf) : [value];

/** The values of environment variables whose names say that they are secret. */
export const secretsIn = (environment: Record<string, string | undefined>): string[] =>
  Object.entries(environment).flatMap(([name, value = '']) =>
    /key|token|secret|password|credential/i.test(name) && value.length >= 8 ? value : [],
  );
