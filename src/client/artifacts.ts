// Reads a tool call's whole result. Loaded only when one is asked for, since it brings in the store's code.
import { type StoredResult, Transcripts } from '../store/transcripts';
import { LoopwrightError, refuseUnknownOptions } from '../errors';
import type { Addition } from '../loop/entries';
import type { Earlier } from '../loop/tasks';
import { DamagedObjectError, getObject, StoreUnavailableError } from '../store/objects';
import type { Store } from '../store/store';
import { head, oneLine, tail } from '../text';
import { requireCount } from './cursor';
import { Executions } from './executions';
import { noWorker } from './failures';
import type { StoreAccess } from './store-access';

export interface ArtifactOptions {
  /** Where a page or a search begins, in characters. */
  offset?: number;
  /** The length of a page. Default: 50,000 with an `offset`, and otherwise the whole text. */
  limit?: number;
  /** Literal text to look for. */
  search?: string;
}

export interface Artifact {
  id: string;
  /** Characters in the whole result. */
  size: number;
  offset: number;
  /** The page. For a search, a line for each match. */
  text: string;
  /** For a search: where each match begins, and the text around it. */
  matches?: { offset: number; text: string }[];
  /** Where the next page or search begins. Absent at the end. */
  nextOffset?: number;
}

const PAGE_CHARS = 50_000;
const MOST_MATCHES = 100;
const AROUND_CHARS = 80;

export async function readArtifact(
  run: Executions,
  access: StoreAccess,
  id: string,
  options: ArtifactOptions,
): Promise<Artifact> {
  refuseUnknownOptions('artifact', options, ['offset', 'limit', 'search']);
  requireCount('offset', options.offset, 0);
  requireCount('limit', options.limit, 1);
  const [, path, call] = /^((?:a[1-9]\d{0,8}\.){0,8})a([1-9]\d{0,8})$/.exec(id) ?? [];
  if (path === undefined) {
    const message = `"${oneLine(String(id), 80)}" is not an artifact id. They look like a3, or a3.a1 for a sub-agent's.`;
    throw new LoopwrightError('invalid_input', message);
  }
  const whole = await wholeText(run, access, path, Number(call));
  if (whole === undefined) {
    const message = `The run "${oneLine(run.id, 200)}" has no artifact ${id}. Each tool call that has ended has one, under its call id.`;
    throw new LoopwrightError('not_found', message);
  }
  const { offset = 0, limit = options.offset === undefined ? Infinity : PAGE_CHARS, search } = options;
  return { id, size: whole.length, ...(search ? find(whole, search, offset) : page(whole, offset, limit)) };
}

async function wholeText(root: Executions, access: StoreAccess, path: string, call: number) {
  const { taskQueue } = await root.describe();
  let run = root;
  for (const step of path.split('.').slice(0, -1)) {
    const child = new Executions(root.temporal, `${run.id}.${step}`);
    if (!(await child.isChildOf(run.id))) return undefined;
    run = child;
  }
  const results = await run.query<Earlier>('results');
  if (results === 'unanswered') throw noWorker(taskQueue);
  if (results === 'unborn' || !results.head) return undefined;
  try {
    return await fromStore(await access.open(results.store), results.head, results.unsent, call);
  } catch (cause) {
    if (cause instanceof DamagedObjectError)
      throw new LoopwrightError('not_found', `The artifact was pruned or damaged. ${cause.message}`, { cause });
    if (!(cause instanceof StoreUnavailableError)) throw cause;
    const reason = (cause.cause as Error | undefined)?.message ?? cause.message;
    throw new LoopwrightError('unreachable', `The store cannot be read (${reason}).`, { cause });
  }
}

/** The latest results are not in the transcript until the next model call. References here are all absolute. */
async function fromStore(store: Store, ref: string, unsent: Addition[], call: number) {
  const transcripts = new Transcripts(store);
  const transcript = await transcripts.load('', ref);
  const entries = await transcripts.resolve('', transcript, unsent);
  const entry =
    entries.flatMap((each) => (each.kind === 'result' && each.call === call ? each : []))[0] ??
    (await transcripts.findResult(transcript, call));
  return entry?.whole ? (await getObject<StoredResult>(store, '', entry.whole)).whole : entry?.text;
}

function page(whole: string, offset: number, limit: number) {
  const end = offset + limit;
  // A page never ends inside a character.
  const text = whole.slice(offset, (whole.codePointAt(end - 1) ?? 0) > 0xffff ? end + 1 : end);
  return { offset, text, nextOffset: offset + text.length < whole.length ? offset + text.length : undefined };
}

function find(whole: string, search: string, offset: number) {
  const matches: NonNullable<Artifact['matches']> = [];
  let at = whole.indexOf(search, offset);
  for (; at >= 0 && matches.length < MOST_MATCHES; at = whole.indexOf(search, at + search.length)) {
    const before = tail(whole.slice(Math.max(0, at - AROUND_CHARS), at), AROUND_CHARS);
    matches.push({ offset: at, text: before + head(whole.slice(at), search.length + AROUND_CHARS) });
  }
  const text = matches.map((match) => `${match.offset}: ${match.text.replace(/\s+/g, ' ')}`).join('\n');
  return { offset, text, matches, nextOffset: at >= 0 ? at : undefined };
}
