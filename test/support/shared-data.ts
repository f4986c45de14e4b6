import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

const root = resolve(__dirname, '../../../shared/data');

/**
 * A folder of public test data, which lives beside the repository. Where it is absent, `describe` skips with a
 * notice and `names` is empty; with LOOPWRIGHT_REQUIRE_DATA=1 its absence fails the test file instead.
 */
export function sharedData(folder: 'recordings' | 'trajectories') {
  const path = join(root, folder);
  const present = existsSync(path);
  if (!present) {
    const notice = `The public test data is not at ${path}`;
    if (process.env.LOOPWRIGHT_REQUIRE_DATA === '1') throw new Error(`${notice}, and LOOPWRIGHT_REQUIRE_DATA=1.`);
    process.stderr.write(`${notice}: skipping the tests that use it.\n`);
  }
  const files = present ? readdirSync(path).filter((file) => file.endsWith('.json')) : [];
  return {
    path,
    present,
    describe: present ? describe : describe.skip,
    /** The JSON files, without their extension. */
    names: files.map((file) => file.slice(0, -'.json'.length)).sort(),
    read: (name: string) => JSON.parse(readFileSync(join(path, `${name}.json`), 'utf8')),
  };
}
