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
