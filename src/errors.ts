export type ErrorCode =
  | 'invalid_definition'
  | 'invalid_input'
  | 'invalid_setup'
  | 'id_in_use'
  | 'not_found'
  | 'refused'
  | 'no_worker'
  | 'unreachable'
  | 'cancelled'
  | 'terminated';

/** What Loopwright throws at its caller. The message names the cause and the remedy. */
export class LoopwrightError extends Error {
  override readonly name = 'LoopwrightError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** An unknown option is an error, never ignored. */
export function refuseUnknownOptions(where: string, options: object, known: readonly string[]): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw new LoopwrightError(
    'invalid_input',
    `${where} has no option "${unknown}". The options are ${known.join(', ')}.`,
  );
}
