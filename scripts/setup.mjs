// Makes a fresh clone ready to run: installs packages when they are missing or stale, then builds.
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const stale = modified('node_modules/.package-lock.json') < modified('package-lock.json');
// Installing builds too, through the prepare script.
execSync(stale ? 'npm ci --include=dev' : 'npm run --silent build', { stdio: 'inherit' });
