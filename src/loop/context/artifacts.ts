import { clip, head, tail } from '../../text';
import { callId } from '../entries';
import { isJson, namesIn, ShownNames } from './names';
import { CHARS_PER_TOKEN } from './size';

/** Room for the note that goes with a cut or a page. */
const NOTE_CHARS = 120;
const SHARE_FOR_NAMES = 0.2;
const SCANNED_CHARS = 100_000;
const MATCH_CONTEXT_CHARS = 120;

/** What the model sees of a result. */
export function presentResult(result: { call: number; whole: string; view?: string }, resultChars: number): string {
  const { call, whole, view } = result;
  if (view === undefined || view === whole) {
    return cutMiddle(whole, resultChars, (from) => `read_artifact ${callId(call)} from offset ${from}`);
  }
  const note = `\n[whole result: artifact ${callId(call)}]`;
  return cutShown(view, call, resultChars - note.length) + note;
}

/** Cuts a view or an earlier cut, whose offsets are not those of the artifact. */
export const cutShown = (text: string, call: number, max: number): string =>
  cutMiddle(text, max, () => `see artifact ${callId(call)}`);

/** Head and tail around a note of what is missing and the names in it. The note stays even where `max` is too small. */
function cutMiddle(text: string, max: number, where: (from: number) => string): string {
  if (text.length <= max) return text;
  const space = Math.max(0, max - NOTE_CHARS);
  const share = Math.floor((space * (1 - SHARE_FOR_NAMES)) / 2);
  const start = head(text, share);
  const end = tail(text, share);
  const names = missingNames(text, start, end, space - 2 * share);
  const missing = text.length - start.length - end.length;
  return `${start}\n[${missing} characters cut: ${where(start.length)}${names && `. Names in them: ${names}`}]\n${end}`;
}

function missingNames(text: string, start: string, end: string, chars: number): string {
  const json = isJson(text);
  const shown = new ShownNames([...namesIn(start, json), ...namesIn(end, json)]);
  return shown.pick(namesIn(head(text, start.length + SCANNED_CHARS), json), chars / CHARS_PER_TOKEN).join(' ');
}

/** A page of an artifact, or the places where a text occurs in it. Never longer than `resultChars`. */
export function readArtifact(whole: string, query: { offset?: number; search?: string }, resultChars: number): string {
  const offset = Math.max(0, Math.floor(query.offset ?? 0));
  const space = Math.max(2, resultChars - NOTE_CHARS);
  if (offset > 0 && offset >= whole.length) {
    return clip(`[Nothing at offset ${offset}: the artifact has ${whole.length} characters.]`, resultChars);
  }
  return clip(query.search ? matches(whole, query.search, offset, space) : page(whole, offset, space), resultChars);
}

function page(whole: string, offset: number, space: number): string {
  const start = wholeCharacterAt(whole, offset);
  const text = head(whole.slice(start, start + space), space);
  const end = start + text.length;
  return `${text}\n[${start}-${end} of ${whole.length} characters; ${end < whole.length ? `next offset ${end}` : 'end'}]`;
}

function matches(whole: string, search: string, offset: number, space: number): string {
  const around = Math.min(MATCH_CONTEXT_CHARS, Math.floor(space / 4));
  let found = '';
  for (let at = whole.indexOf(search, offset); at >= 0;) {
    const start = wholeCharacterAt(whole, Math.max(0, at - around));
    const end = at + search.length + around;
    const line = `[offset ${start}] ${head(whole.slice(start, end), end - start)}\n`;
    if (found && found.length + line.length > space) return `${found}[more matches: search again from offset ${at}]`;
    found += clip(line, space);
    // A match that the excerpt shows only in part gets its own.
    at = whole.indexOf(search, Math.max(at + 1, end - search.length));
  }
  return found ? `${found}[no more matches]` : `[No match in ${whole.length} characters. The search is literal.]`;
}

const wholeCharacterAt = (text: string, at: number): number =>
  at > 0 && (text.codePointAt(at - 1) ?? 0) > 0xffff ? at - 1 : at;
