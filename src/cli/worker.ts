import type { Command } from 'commander';

export function addWorkerCommands(program: Command): void {
  program
    .command('worker')
    .description('run the agents that a file exports')
    .argument('<agents-file>', 'a TypeScript or JavaScript file that exports `agents`')
    .action(async (file: string) => {
      const { loadAgents } = require('./agents-file') as typeof import('./agents-file');
      const { createWorker } = require('../worker') as typeof import('../worker');
      const worker = await createWorker({ agents: await loadAgents(file) });
      console.error('The worker is running.');
      await worker.run();
      // Tools may hold connections of their own open.
      process.exit(0);
    });
}
