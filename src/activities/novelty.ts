// The fingerprints that the progress rule compares. They are taken here, where the text is.
import type { PlannedCall } from '../loop/tasks';
import { leavesOf } from '../mask';
import type { Message } from '../models/model';
import type { Arguments } from './arguments';
import { digestOf, SHORT_DIGEST } from './digest';

const LONGEST_ID = 200;
const MOST_LOOKUPS = 16;

/** Tells a call about another thing from the same call in other words. */
export function fingerprintIds(
  { tool, input }: Arguments,
  transcript: () => readonly Message[],
): Pick<PlannedCall, 'ids' | 'mentions'> {
  const leaves = leavesOf(input);
  const isId = (value: unknown) =>
    typeof value !== 'string' ||
    tool.enums.has(value) ||
    (value.length <= LONGEST_ID && /\d/.test(value) && !/\s/.test(value));
  const words = leaves.filter(
    (value): value is string => !isId(value) && value !== '' && String(value).length <= LONGEST_ID,
  );
  const messages = words.length > 0 ? transcript() : [];
  const mentions = words.slice(0, MOST_LOOKUPS).filter((value) => wasNamed(value, tool.name, messages));
  const ids = leaves.filter(isId);
  return {
    ids: ids.length > 0 ? digestOf(ids, SHORT_DIGEST) : undefined,
    mentions: mentions.length > 0 ? digestOf(mentions, SHORT_DIGEST) : undefined,
  };
}

/** Whether a person or a result named it before the model did. A phrase counts only as an item of a list. */
function wasNamed(value: string, tool: string, messages: readonly Message[]): boolean {
  const [before, after] = /\s/.test(value)
    ? [/(?:^|[\n"'`,;:([*-]|\b(?:and|or))\s*$/, /^(?:$|\s*[\n"'`,;:.)\]\\]| (?:and|or)\b)/]
    : [/(?:^|[^\p{L}\d]|\\n)$/u, /^(?:$|[^\p{L}\d])/u];
  for (const message of messages) {
    if (message.role === 'assistant') {
      if (message.calls.some((call) => call.name === tool && call.arguments.includes(value))) return false;
      continue;
    }
    const { text } = message;
    for (let at = text.indexOf(value); at >= 0; at = text.indexOf(value, at + value.length)) {
      const end = at + value.length;
      if (before.test(text.slice(Math.max(0, at - 6), at)) && after.test(text.slice(end, end + 6))) return true;
    }
  }
  return false;
}

/** Longer results are taken as they are: an empty-handed answer is short. */
const LONGEST_GIST = 4000;
const VOLATILE =
  /\d{4}-\d\d-\d\d[t ]\d\d:\d\d[\d:.]{0,16}|\b\d\d?:\d\d:\d\d\b|\b1\d{9}(?:\d{3})?\b|\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b|\b[\d.]{1,12} ?ms\b|(?:ms|took)"?: ?[\d.]{1,20}/g;

export function fingerprintResult(text: string, input: unknown): { digest: string; gist?: string } {
  const digest = digestOf(text, SHORT_DIGEST);
  if (text.length > LONGEST_GIST) return { digest };
  const echoes = leavesOf(input)
    .filter((value): value is string => typeof value === 'string' && value.length >= 3 && value.length <= text.length)
    .flatMap((value) => [JSON.stringify(value).slice(1, -1), value, encodeURIComponent(value.toWellFormed())]);
  const plain = echoes.reduce((rest, echo) => rest.replaceAll(echo.toLowerCase(), ''), text.toLowerCase());
  return { digest, gist: digestOf(plain.replace(VOLATILE, ''), SHORT_DIGEST) };
}
