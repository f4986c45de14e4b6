/** At most `max` characters from the start, never ending inside a surrogate pair. */
export const head = (text: string, max: number): string => text.slice(0, max).replace(/[\ud800-\udbff]$/, '');

/** At most `max` characters from the end, never starting inside a surrogate pair. */
export const tail = (text: string, max: number): string =>
  text.slice(Math.max(0, text.length - max)).replace(/^[\udc00-\udfff]/, '');

export const clip = (text: string, max: number): string => (text.length > max ? `${head(text, max - 1)}…` : text);

/** One line, free of control and direction characters, so it is safe in terminals and logs. */
export const oneLine = (text: string, max: number): string =>
  clip(
    head(text, max * 4)
      .replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, ' ')
      .trim(),
    max,
  );

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Spells out what a terminal would obey. Line ends and tabs stay. */
export const asText = (text: string): string =>
  text.replace(/\r\n/g, '\n').replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, escaped);

/** The same on one line, so that it cannot pass for a line of ours. */
export const asLine = (text: string): string => asText(text).replace(/[\n\t]+/g, ' ');

/** A word that a POSIX shell takes as it is, for commands that people will paste. */
export const shellWord = (text: string): string =>
  /^[\w./:@-]+$/.test(text) ? text : `'${asLine(text).replaceAll("'", `'\\''`)}'`;
