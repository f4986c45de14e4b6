#!/usr/bin/env node
// Commands load Temporal, the worker and the rest only when they run, so that help is instant.
import { addEvalCommand } from './eval';
import { addInspectCommands } from './inspect';
import { exitWith } from './output';
import { createProgram } from './program';
import { addPruneCommand } from './prune';
import { addRunCommands } from './run';
import { addServeCommand } from './serve';
import { addSteerCommands } from './steer';
import { addWorkerCommands } from './worker';

const program = createProgram();
addWorkerCommands(program);
addRunCommands(program);
addInspectCommands(program);
addSteerCommands(program);
addServeCommand(program);
addEvalCommand(program);
addPruneCommand(program);

program.parseAsync().catch(exitWith);
