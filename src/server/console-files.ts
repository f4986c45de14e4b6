// The console's page and files. They hold no data, and are all that is served without a credential.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Env, Hono } from 'hono';
import { etag } from 'hono/etag';
import { html } from 'hono/html';

const FOLDER = join(__dirname, '../../dist/console');
const FILES = { 'console.js': 'text/javascript', 'style.css': 'text/css', 'icon.svg': 'image/svg+xml' };

export function addConsole<E extends Env>(app: Hono<E>): void {
  app.get('/', (c) => {
    // Links are relative, so that they hold under any base path, with or without its last slash.
    const last = new URL(c.req.url).pathname.split('/').at(-1);
    return c.html(page(last ? `./${last}` : '.'));
  });
  for (const [file, type] of Object.entries(FILES)) {
    app.get(`/${file}`, etag(), async (c) =>
      c.body(await readFile(join(FOLDER, file), 'utf8'), 200, {
        'Content-Type': `${type}; charset=utf-8`,
        'Cache-Control': 'no-cache',
      }),
    );
  }
}

const page = (folder: string) =>
  html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>Loopwright</title>
        <link rel="icon" href="${folder}/icon.svg" />
        <link rel="stylesheet" href="${folder}/style.css" />
        <script type="module" src="${folder}/console.js"></script>
      </head>
      <body>
        <noscript>The console needs JavaScript.</noscript>
      </body>
    </html>`;
