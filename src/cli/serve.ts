import { once } from 'node:events';
import type { Command } from 'commander';
import { withClient } from './connection';
import { EXIT, exit, note } from './output';
import { examples } from './program';
import { port } from './values';

interface ServeFlags {
  port?: number;
  host?: string;
  basePath?: string;
  temporalUi?: string;
}

const TOKENS = `
Every request needs a token. Name them in LOOPWRIGHT_TOKENS as name:rights:token, separated by commas.
The rights are read, start, approve, budget and decode.

  $ export LOOPWRIGHT_TOKENS="on-call:read+approve:$(openssl rand -hex 24)"`;

export function addServeCommand(program: Command): void {
  program
    .command('serve')
    .summary('serve the HTTP API and the web console')
    .description('Serve the HTTP API and the web console. It runs no agent: workers do.')
    .argument('[agents-file]', "lets the server check and document each agent's input")
    .option('--port <port>', 'the port; 0 picks a free one (default: 8234)', port)
    .option('--host <host>', 'the address to listen on (default: 127.0.0.1)')
    .option('--base-path <path>', 'what paths begin with, such as /agents')
    .option('--temporal-ui <url>', "the Temporal UI's address (default: $LOOPWRIGHT_TEMPORAL_UI)")
    .addHelpText('after', TOKENS)
    .addHelpText(
      'after',
      examples('serve', 'serve agents.ts --host 0.0.0.0 --temporal-ui https://temporal.example.com'),
    )
    .action(async (file: string | undefined, flags: ServeFlags) => {
      await serveUntilStopped(file, flags);
      exit(EXIT.ok);
    });
}

async function serveUntilStopped(file: string | undefined, flags: ServeFlags): Promise<void> {
  const { serve } = require('../server') as typeof import('../server');
  const agents = file ? await (require('./agents-file') as typeof import('./agents-file')).loadAgents(file) : undefined;
  await withClient(async (client) => {
    const server = await serve({ ...flags, client, agents });
    const stopped = Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
    note(`The console is at ${server.url}/ and the API under ${server.url}/api`);
    await stopped;
    await server.close();
  });
}
