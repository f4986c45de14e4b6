import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'esbuild';

const notice = (file) => `${file}\n${readFileSync(`node_modules/${file}`, 'utf8')}`;

rmSync('dist', { recursive: true, force: true });
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc'], { stdio: 'inherit' });

await build({
  entryPoints: { console: 'src/console/main.tsx', style: 'src/console/styles/index.css', icon: 'src/console/icon.svg' },
  outdir: 'dist/console',
  loader: { '.svg': 'copy' },
  banner: {
    js: `/*! Includes:\n\n${['preact/LICENSE', 'eventsource-parser/LICENSE', 'ms/license.md'].map(notice).join('\n')}*/`,
  },
  format: 'esm',
  target: 'es2023',
  bundle: true,
  minify: true,
});

// Bundled here, so that a worker starts without webpack.
async function bundle(file, failureConverterPath) {
  const workflowsPath = resolve('dist/workflows/standalone.js');
  const { code } = await bundleWorkflowCode({
    workflowsPath,
    failureConverterPath,
    payloadConverterPath: resolve('dist/workflows/payload-converter.js'),
    // The workflow keeps nothing in module scope, so its modules are evaluated once and not once for each run.
    preloadModules: [workflowsPath],
    logger: new DefaultLogger('WARN'),
  });
  writeFileSync(file, code);
}
await bundle('dist/workflow-bundle.js');
await bundle('dist/workflow-bundle-encrypted.js', resolve('dist/encryption/failure-converter.js'));
