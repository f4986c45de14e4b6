import { Command, Option } from 'commander';
import { applyConnectionFlags, CONNECTION_FLAGS } from './connection';
import { handleClosedPipes } from './output';
import { asText } from './terminal';

const EXIT_CODES = `
Exit codes:
  0  done; for run and watch, the run ended ok
  1  the command failed: no server, no worker, no such run, a refused decision
  2  the command was not understood
  3  the run ended incomplete
  4  the run failed
  5  the run was cancelled or terminated
  6  the run waits for a person (with --until-waiting or --no-follow)`;

export const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  $ loopwright ${line}`).join('\n')}`;

export const jsonOption = (what = 'print JSON'): Option => new Option('--json', what);

/** What every command shares. Commands added later inherit it. */
export function createProgram(): Command {
  const { version } = require('../../package.json') as { version: string };
  handleClosedPipes();
  const program = new Command('loopwright')
    .description('Run tool-calling agents as Temporal workflows, and see and steer their runs.')
    .version(version, '--version', 'print the version')
    .helpOption('-h, --help', 'print help')
    .exitOverride()
    .showHelpAfterError('Add --help for usage and examples.')
    .configureOutput({ outputError: (text, write) => write(asText(text.replace(/^error/, 'loopwright'))) })
    .configureHelp({ showGlobalOptions: true })
    .addHelpText('after', examples('dev agents.ts', 'run support "Refund order 42"', 'pending', 'help approve'))
    .addHelpText('after', EXIT_CODES)
    .hook('preAction', () => applyConnectionFlags(program.opts()));
  for (const { flag, value, about, variable } of Object.values(CONNECTION_FLAGS)) {
    program.option(`${flag} <${value}>`, `${about} (default: $${variable})`);
  }
  return program;
}
