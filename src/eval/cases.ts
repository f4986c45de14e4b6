// Reads a cases file. YAML includes JSON, so one parser gives both their line numbers.
import { isUtf8 } from 'node:buffer';
import { readFileSync, statSync } from 'node:fs';
import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument } from 'yaml';
import { z } from 'zod';
import type { Catalog } from '../agents/catalog';
import { LoopwrightError } from '../errors';
import { MAX, nestsTooDeep } from '../loop/limits';
import { oneLine } from '../text';
import { type Case, casesSchema } from './schema';

const MAX_BYTES = 10_000_000;
const MAX_ALIASES = 10_000;
const SHOWN_PROBLEMS = 10;

type Issue = z.core.$ZodIssue;

export function readCases(file: string, agents: Catalog): Case[] {
  const lineCounter = new LineCounter();
  const document = parseDocument(readText(file), { lineCounter, merge: true, prettyErrors: false });
  const at = (offset: number) => `${file}:${lineCounter.linePos(offset).line}`;
  const [broken] = [...document.errors, ...document.warnings];
  if (broken?.code === 'MULTIPLE_DOCS') refuse(`${at(broken.pos[0])}: a second document begins. Put all cases in one.`);
  if (broken)
    refuse(
      `${at(broken.pos[0])}: ${oneLine(broken.message, 200)}. Check the indentation, and quote text that has ": ".`,
    );

  const { data, error } = casesSchema(agents).safeParse(valueOf(file, document));
  if (data) return data;
  const problems = error.issues.flatMap(nearest).map((issue) => {
    const subject = z.core.toDotPath(issue.path) || 'the file';
    return `${at(offsetOf(document, issue))}: ${oneLine(`${subject} ${issue.message}`, 1000)}`;
  });
  const more = problems.length > SHOWN_PROBLEMS ? [`and ${problems.length - SHOWN_PROBLEMS} more`] : [];
  return refuse([...problems.slice(0, SHOWN_PROBLEMS), ...more].join('\n'));
}

function refuse(message: string): never {
  throw new LoopwrightError('invalid_input', message);
}

function readText(file: string): string {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats || stats.isDirectory()) refuse(`There is no file ${file}. Name a YAML or JSON file of cases.`);
  if (stats.size > MAX_BYTES) refuse(`${file} is over the limit of ${MAX_BYTES} bytes. Split it.`);
  const bytes = readFileSync(file);
  if (!isUtf8(bytes) || bytes.includes(0)) refuse(`${file} is not UTF-8 text. Save it as UTF-8.`);
  return new TextDecoder().decode(bytes).replace(/\r\n?/g, '\n');
}

function valueOf(file: string, document: Document): unknown {
  let value: unknown;
  try {
    value = document.toJS({ maxAliasCount: MAX_ALIASES });
  } catch (error) {
    refuse(`${file}: ${oneLine((error as Error).message, 200)}. Check its aliases, and quote text that begins with *.`);
  }
  return nestsTooDeep(value) ? refuse(`${file} nests over ${MAX.nesting} deep, or an alias holds itself.`) : value;
}

/** Where a value has the right sort for one branch of a union, that branch says best what is wrong. */
function nearest(issue: Issue): Issue[] {
  const isWrongSort = ({ code, path }: Issue) => path.length === 0 && ['invalid_type', 'invalid_value'].includes(code);
  const branch = issue.code === 'invalid_union' && issue.errors.find((issues) => !issues.some(isWrongSort));
  return branch ? branch.flatMap((inner) => nearest({ ...inner, path: [...issue.path, ...inner.path] })) : [issue];
}

/** Of the unknown key, or the value, or the nearest thing above a value that is missing. */
function offsetOf(document: Document, issue: Issue): number {
  const own = document.getIn(issue.path, true);
  const unknown = issue.code === 'unrecognized_keys' && isMap(own) ? own.items.map(({ key }) => key) : [];
  const key = unknown.find((node) => isScalar(node) && 'keys' in issue && issue.keys.includes(String(node.value)));
  const above = issue.path.map((_, up) => document.getIn(issue.path.slice(0, -up - 1), true));
  return [key, own, ...above].find(isNode)?.range?.[0] ?? 0;
}
