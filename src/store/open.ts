import { LoopwrightError } from '../errors';
import type { DriverOptions } from './driver';
import { folderStore } from './folder';
import { postgresStore } from './postgres';
import type { Store } from './store';

export const DEFAULT_STORE = '.loopwright/store';

/** Opens a folder or a `postgres://` URL. Errors never quote the location, which may hold a password. */
export function openStore(location: string, options?: DriverOptions): Store {
  if (/^postgres(ql)?:\/\//i.test(location)) return postgresStore(location, options);
  // A single letter before a colon is a Windows drive.
  const scheme = /^\W*([a-z][a-z0-9+.-]+):(?=[/\w])/i.exec(location)?.[1];
  if (scheme === undefined && location.trim() !== '') return folderStore(location, options);
  const problem = scheme === undefined ? 'is empty' : `is a "${scheme}:" URL that Loopwright cannot open`;
  throw new LoopwrightError(
    'invalid_setup',
    `The store location ${problem}. Give a folder or a postgres:// URL, or pass a Store of your own.`,
  );
}
