// Reads the values of arguments and options.
import { readFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { InvalidArgumentError, Option } from 'commander';
import type { Budget } from '../contract';
import { LoopwrightError } from '../errors';
import { isRecord } from '../text';

const STANDARD_INPUT = 0;

/** A file's text, or standard input's for `-`. The decoder drops a BOM. */
export function textOfFile(path: string): string {
  try {
    const bytes = readFileSync(path === '-' ? STANDARD_INPUT : path);
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n');
  } catch (error) {
    const { message, code } = error as NodeJS.ErrnoException;
    throw new InvalidArgumentError(
      code === 'ERR_ENCODING_INVALID_ENCODED_DATA'
        ? 'It is not UTF-8. Save it as UTF-8.'
        : `It cannot be read: ${message}`,
    );
  }
}

/** JSON, or `@file` or `@-` for JSON from there. */
export function json(value: string): unknown {
  const text = value.startsWith('@') ? textOfFile(value.slice(1)) : value;
  let parsed: unknown;
  try {
    parsed = JSON.parse(text);
  } catch (error) {
    throw new InvalidArgumentError(`Give JSON, or @file for a file of it. ${(error as Error).message}`);
  }
  // A run reads null as "not given", which would approve the arguments unedited.
  if (parsed === null) throw new InvalidArgumentError('Give a value other than null.');
  return parsed;
}

/** A JSON object is taken as one. Anything else is text. */
export function textOrObject(text: string): unknown {
  try {
    const value: unknown = JSON.parse(text);
    return isRecord(value) ? value : text;
  } catch {
    return text;
  }
}

export const wholeNumber =
  (least: number) =>
  (value: string): number => {
    if (/^\d{1,15}$/.test(value) && Number(value) >= least) return Number(value);
    throw new InvalidArgumentError(`Give a whole number of ${least} or more.`);
  };

export function port(value: string): number {
  if (/^\d{1,5}$/.test(value) && Number(value) <= 65_535) return Number(value);
  throw new InvalidArgumentError('Give a port up to 65535, or 0 for any free one.');
}

/** `steps=12,time=5m`, or the same in JSON. The client checks the names and amounts. */
function budget(value: string, earlier: Budget = {}): Budget {
  if (/^[{@]/.test(value)) return { ...earlier, ...(json(value) as Budget) };
  const limits = value.split(',').map((pair) => {
    const [, name, amount = ''] = /^\s*(\w+)\s*=\s*(\S+)\s*$/.exec(pair) ?? [];
    if (!name) throw new InvalidArgumentError('Give limits as name=amount, such as steps=12,usd=0.5,time=5m.');
    // A bare number would be milliseconds, which nobody means.
    return [name, name === 'time' || Number.isNaN(Number(amount)) ? amount : Number(amount)];
  });
  return { ...earlier, ...Object.fromEntries(limits) };
}

export const budgetOption = (about: string): Option =>
  new Option('--budget <limits>', `${about}, such as steps=12,usd=0.5,time=5m`).argParser(budget);

export const byOption = (): Option =>
  new Option('--by <name>', 'who you are, for the record (default: your user name)');

export function nameOf(by: string | undefined): string {
  try {
    return by ?? userInfo().username;
  } catch {
    // Containers often run as a user that has no name.
    throw new LoopwrightError('invalid_input', 'Say who you are with --by.');
  }
}
