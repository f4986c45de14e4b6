// What it means for a value to match what a case expects.
import { isRecord } from '../text';

/** Objects match on the fields that the pattern names, and lists item by item. */
export function matches(pattern: unknown, value: unknown): boolean {
  if (Array.isArray(pattern))
    return (
      Array.isArray(value) && value.length === pattern.length && pattern.every((item, at) => matches(item, value[at]))
    );
  if (!isRecord(pattern)) return pattern === value;
  if (Object.keys(pattern).length === 0) return isRecord(value);
  return Object.entries(pattern).every(([name, inner]) => {
    if (name === '$contains') return textOf(value)?.toLowerCase().includes(String(inner).toLowerCase());
    if (name === '$matches') return value !== undefined && new RegExp(String(inner)).test(textOf(value) ?? '');
    return isRecord(value) && matches(inner, value[name]);
  });
}

const textOf = (value: unknown): string | undefined => (typeof value === 'string' ? value : JSON.stringify(value));

export function problemWithPattern(pattern: unknown): string | undefined {
  if (typeof pattern !== 'object' || pattern === null) return undefined;
  for (const [name, inner] of Object.entries(pattern)) {
    const problem = name.startsWith('$') ? problemWithOperator(name, inner) : problemWithPattern(inner);
    if (problem) return problem;
  }
  return undefined;
}

function problemWithOperator(name: string, operand: unknown): string | undefined {
  if (name !== '$contains' && name !== '$matches') return `has no operator ${name}. Use $contains or $matches.`;
  if (typeof operand !== 'string' || !operand) return `needs text for ${name}. Put it in quotes.`;
  try {
    return void (name === '$matches' && new RegExp(operand));
  } catch (error) {
    return `has a broken $matches: ${(error as Error).message}.`;
  }
}
