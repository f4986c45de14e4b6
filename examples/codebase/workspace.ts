import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, mkdtempSync, realpathSync, renameSync } from 'node:fs';
import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { promisify } from 'node:util';
import { ToolError } from 'loopwright';

const PROJECT = join(__dirname, 'project');
const TEST_FILE = 'test/auth.spec.ts';

export interface TestRun {
  passed: boolean;
  /** In the TAP format. */
  log: string;
}

/** One run's own copy of the project, made when the run first touches it. */
export class Workspace {
  readonly root: string;

  constructor(scratch: string, runId: string) {
    mkdirSync(scratch, { recursive: true });
    this.root = join(realpathSync(scratch), createHash('sha256').update(runId).digest('hex').slice(0, 16));
    if (existsSync(this.root)) return;
    const copy = mkdtempSync(`${this.root}-`);
    cpSync(PROJECT, copy, { recursive: true });
    renameSync(copy, this.root);
  }

  async files(): Promise<string[]> {
    const entries = await readdir(this.root, { recursive: true, withFileTypes: true });
    const paths = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
    return paths.map((path) => relative(this.root, path).replaceAll(sep, '/')).sort();
  }

  async read(path: string): Promise<string> {
    return readFile(this.#inside(path), 'utf8').catch(async () => {
      throw new ToolError(`There is no file ${path}. The files are ${(await this.files()).join(', ')}.`);
    });
  }

  async write(path: string, content: string): Promise<void> {
    const target = this.#inside(path);
    try {
      await mkdir(dirname(target), { recursive: true });
      await writeFile(target, content);
    } catch (error) {
      throw new ToolError(`${path} cannot be written (${(error as NodeJS.ErrnoException).code}).`);
    }
  }

  /** The tests run the model's code, so they get no environment, and may read only this copy and write nothing. */
  async test(signal: AbortSignal): Promise<TestRun> {
    const jiti = dirname(require.resolve('jiti/package.json'));
    const permission = process.versions.node.startsWith('20.') ? '--experimental-permission' : '--permission';
    const flags = [permission, `--allow-fs-read=${this.root}`, `--allow-fs-read=${jiti}`, '--no-warnings'];
    const command = [...flags, '--test-reporter=tap', join(jiti, 'lib/jiti-cli.mjs'), TEST_FILE];
    const options = { cwd: this.root, env: { JITI_FS_CACHE: 'false' }, signal };
    const { stdout, stderr, code } = await promisify(execFile)(process.execPath, command, options).catch(
      (error) => error,
    );
    signal.throwIfAborted();
    return { passed: code === undefined, log: `${stdout}${stderr}`.replaceAll(this.root + sep, '') };
  }

  /** Nothing in the copy can make a link, so the path alone decides. */
  #inside(path: string): string {
    const target = resolve(this.root, path);
    if (!target.startsWith(this.root + sep)) throw new ToolError(`${path} is outside the project.`);
    return target;
  }
}
