import { types } from 'node:util';

/** Plain `JSON.stringify` throws on a bigint, and silently empties a Map or Set. */
export const jsonOf = (output: unknown): string =>
  JSON.stringify(output, (_, value: unknown) => {
    if (typeof value === 'bigint') return String(value);
    if (typeof value !== 'object') return value;
    if (types.isMap(value)) return Object.fromEntries(value as Map<string, unknown>);
    return types.isSet(value) ? [...value] : value;
  });
