import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { copyFileSync, existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { z } from 'zod';
import { defineAgent } from '../../src';
import { answer, call, startModelServer } from '../../src/testing';
import { pendingOf, scratchFolder, startApp } from '../support/harness';
import { write } from '../support/tools';
import { blocksIn, PAGES, pageText, ROOT } from './blocks';

const run = (program: string, args: string[], options = {}) =>
  promisify(execFile)(program, args, { env: process.env, timeout: 150_000, ...options }).catch((error) => {
    throw new Error(`${error.stdout}\n${error.stderr}`);
  });

/** A project that has the package installed, with a folder of examples for each page. */
function projectOfExamples() {
  const project = scratchFolder();
  mkdirSync(join(project, 'node_modules'));
  symlinkSync(ROOT, join(project, 'node_modules/loopwright'));
  for (const name of readdirSync(join(ROOT, 'node_modules')))
    symlinkSync(join(ROOT, 'node_modules', name), join(project, 'node_modules', name));
  const compilerOptions = {
    strict: true,
    module: 'node20',
    target: 'es2023',
    lib: ['esnext'],
    types: ['node'],
    skipLibCheck: true,
  };
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  copyFileSync(join(__dirname, 'types.ts'), join(project, 'types.ts'));

  const pages = PAGES.map((page) => {
    const folder = join(project, page.replace(/\W/g, '-'));
    mkdirSync(folder);
    const files = blocksIn(page, 'ts').map((code, index) => {
      const name = /^\/\/ ([\w.-]+\.m?ts)\b/.exec(code)?.[1] ?? `example-${index}.ts`;
      writeFileSync(join(folder, name), code);
      return name.replace(/ts$/, 'js');
    });
    return { folder, files };
  });
  return { project, pages: pages.filter(({ files }) => files.length > 0) };
}

test.concurrent(
  'every TypeScript example compiles against the built package, and runs',
  async () => {
    const { project, pages } = projectOfExamples();
    await run(process.execPath, [join(ROOT, 'node_modules/typescript/bin/tsc'), '--project', project]);

    const model = await startModelServer(({ instructions, output }) =>
      output || instructions.includes('"reply"') ? answer({ reply: 'Scripted.' }) : 'Scripted.',
    );
    const env = {
      ...process.env,
      OPENAI_BASE_URL: model.url,
      LOOPWRIGHT_STORE: join(project, 'store'),
      LOOPWRIGHT_TASK_QUEUE: randomUUID(),
    };
    const { stdout } = await run(process.execPath, [join(__dirname, 'run-examples.mjs'), JSON.stringify(pages)], {
      env,
    }).finally(model.close);
    expect(stdout.match(/^ran .*/gm)).toEqual(pages.map(({ folder }) => `ran ${folder}`));
    expect(stdout).not.toMatch(/"status":"failed"|^not ok/m);
  },
  180_000,
);

test.concurrent('the temporal CLI commands of the wire contract work as shown', async () => {
  const refund = write(undefined, { needsApproval: true, input: z.object({}) });
  const agents = (model) => ({ support: defineAgent({ model, instructions: 'Help.', tools: { refund } }) });
  await using app = await startApp({ script: [call('refund'), 'Refunded.'], agents });
  const id = app.settings.taskQueue;
  const [start, ...rest] = blocksIn('docs/wire-contract.md', 'sh')[0]
    .replaceAll('ticket-42', id)
    .replace('--task-queue loopwright', `--task-queue ${id}`)
    .split('\n\n');
  const shell = (script) => run('bash', ['-ec', `temporal() { "$TEMPORAL_CLI_PATH" "$@"; }; ${script}`]);

  await shell(start);
  await pendingOf(app.client.run(id));
  expect((await shell(rest.join('\n'))).stdout).toMatch(/"state":"waiting"[^]*applied:true[^]*"output":"Refunded\."/);
});

test.each(PAGES)('the links in %s lead somewhere', (page) => {
  const anchorsIn = (target) =>
    [...pageText(target).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = [...pageText(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].filter(([, file, anchor]) => {
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(join(ROOT, target)) || (anchor && !anchorsIn(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test('the README lists every page', () => {
  expect(PAGES.slice(1).filter((page) => !pageText('README.md').includes(`(${page})`))).toEqual([]);
});
