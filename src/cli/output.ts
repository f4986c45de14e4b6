// Results go to standard output and everything else to standard error, so that either can be piped.
import { CommanderError } from 'commander';
import { LoopwrightError } from '../errors';
import { asJson, asText } from './terminal';

export const EXIT = {
  ok: 0,
  error: 1,
  usage: 2,
  incomplete: 3,
  failed: 4,
  cancelled: 5,
  terminated: 5,
  waiting: 6,
  /** As a shell reports SIGINT and SIGPIPE. */
  interrupted: 130,
  closedPipe: 141,
} as const;

export const print = (text: string): void => void (text && process.stdout.write(`${text}\n`));
export const printJson = (value: unknown): void => print(asJson(value, 2));
export const note = (text: string): void => void (text && process.stderr.write(`${text}\n`));

let onClosedPipe = (): void => process.exit();

/** By default a reader that leaves early, as `head` does, ends the command quietly. */
export const whenPipeCloses = (then: () => void): void => void (onClosedPipe = then);

export function handleClosedPipes(): void {
  for (const stream of [process.stdout, process.stderr]) {
    stream.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code === 'EPIPE' || error.code === 'EIO') return onClosedPipe();
      if (stream === process.stderr) process.exit(EXIT.error);
      exitWith(new Error(`The output cannot be written (${error.message}).`));
    });
  }
}

/** Exits even if a tool or a driver holds something open, but not before the output has left. */
export function exit(code: number): void {
  process.exitCode = code;
  process.stdout.write('', () => process.stderr.write('', () => process.exit()));
}

export function exitWith(error: unknown): void {
  // Commander has had its say.
  if (error instanceof CommanderError) return exit(error.exitCode === 0 ? EXIT.ok : EXIT.usage);
  const { message = String(error), cause } = (error ?? {}) as Partial<Error>;
  const isOurs = error instanceof LoopwrightError;
  note(asText(`loopwright: ${message}${!isOurs && cause instanceof Error ? ` (${cause.message})` : ''}`));
  exit(isOurs && error.code === 'invalid_input' ? EXIT.usage : EXIT.error);
}
