const WORD = /[\p{L}\p{N}_][\p{L}\p{N}_./@-]*/gu;
const NAME_LIKE = /[_./@]|\p{Ll}\p{Lu}|\p{L}\d|\d\p{L}|\d{4}/u;

/** The paths and identifiers in a text, once each, in order. */
export function namesIn(text: string): string[] {
  const names = new Set<string>();
  for (const [word] of text.matchAll(WORD)) {
    if (word.length > 120) continue;
    const name = word.replace(/[./@-]+$/, '');
    if (name.length >= 4 && NAME_LIKE.test(name)) names.add(name);
  }
  return [...names];
}
