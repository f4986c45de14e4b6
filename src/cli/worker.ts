import type { Command } from 'commander';
import type { DevFlags } from './dev';
import { type HealthAddress, healthOption, serveHealth } from './health';
import { EXIT, exit, note } from './output';
import { examples } from './program';
import { asLine } from './terminal';
import { port } from './values';

const AGENTS_FILE = ['<agents-file>', 'a TypeScript or JavaScript file that exports `agents`'] as const;

export function addWorkerCommands(program: Command): void {
  program
    .command('dev')
    .summary('run a local Temporal server, a worker and the console')
    .description(
      'Run a local Temporal server with its UI, a worker and the console. Their state is kept in .loopwright/.',
    )
    .argument(...AGENTS_FILE)
    .option('--port <port>', "Temporal's port", port, 7233)
    .option('--ui-port <port>', "the Temporal UI's port", port, 8233)
    .option('--console-port <port>', 'the port of the console and HTTP API (default: any free one)', port)
    .addHelpText('after', examples('dev agents.ts', 'dev agents.ts --port 7300 --ui-port 8300'))
    .action(async (file: string, _: unknown, command: Command) => {
      const { dev } = require('./dev') as typeof import('./dev');
      await dev(file, command.optsWithGlobals<DevFlags>());
      exit(EXIT.ok);
    });

  program
    .command('worker')
    .summary('run the agents that a file exports')
    .description('Run the agents that a file exports. SIGINT or SIGTERM stops it gracefully, and a second one at once.')
    .argument(...AGENTS_FILE)
    .addOption(healthOption())
    .addHelpText('after', examples('worker agents.ts', 'worker dist/agents.js --task-queue support'))
    .action(async (file: string, { health }: { health?: HealthAddress }) => {
      await worker(file, health);
      exit(EXIT.ok);
    });
}

async function worker(file: string, health?: HealthAddress): Promise<void> {
  const { loadAgents } = require('./agents-file') as typeof import('./agents-file');
  const { installRuntime, workUntilStopped } = require('./worker-process') as typeof import('./worker-process');
  const { defaultLogger } = require('../log') as typeof import('../log');
  const { createWorker } = require('../worker') as typeof import('../worker');
  const agents = await loadAgents(file);
  const logger = defaultLogger();
  installRuntime(logger);
  const created = await createWorker({ agents, logger });
  if (health) await serveHealth(created, health);
  const { address, namespace, taskQueue } = created.client.settings;
  const where = `task queue ${taskQueue}, namespace ${namespace}, at ${address}`;
  await workUntilStopped(created, () =>
    note(asLine(`The worker is running: ${Object.keys(agents).join(', ')} (${where}).`)),
  );
}
