import { head } from '../../text';

const STRING_LITERAL = /"[^"\\]*(?:\\.[^"\\]*)*"/g;
const LONG_STRING_CHARS = 120;
const KEPT_CHARS = 30;

/**
 * A call's arguments as valid JSON with each long string cut to its start and `rest(string)`. Arguments that are
 * broken, or still longer than `maxChars`, are cut as one string.
 */
export function shortenArguments(json: string, maxChars: number, rest: (text: string) => string): string {
  const cut = (text: string) => `${head(text, KEPT_CHARS)}…${rest(text)}`;
  if (!parses(json) || cutStrings(json, () => '').length > maxChars) return JSON.stringify({ hidden: cut(json) });
  return cutStrings(json, cut);
}

/** Works on the text, since parsing would round long numeric ids. */
const cutStrings = (json: string, cut: (text: string) => string): string =>
  json.replace(STRING_LITERAL, (literal) =>
    literal.length > LONG_STRING_CHARS ? JSON.stringify(cut(JSON.parse(literal))) : literal,
  );

function parses(json: string): boolean {
  try {
    JSON.parse(json);
    return true;
  } catch {
    return false;
  }
}
