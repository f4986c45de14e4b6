#!/usr/bin/env node
import { Command } from 'commander';
import { addPruneCommand } from './prune';
import { addWorkerCommands } from './worker';

const program = new Command('loopwright').description('Run tool-calling agents as Temporal workflows.');
addWorkerCommands(program);
addPruneCommand(program);

program.parseAsync().catch((error: Error) => {
  console.error(`loopwright: ${error.message}`);
  process.exit(1);
});
