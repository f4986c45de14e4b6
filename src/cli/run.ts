import { type Command, Option } from 'commander';
import type { LoopwrightClient, StartOptions } from '../client';
import { LoopwrightError } from '../errors';
import { commandLine, mayHaveWorker, withClient } from './connection';
import { finish, follow } from './follow';
import { EXIT, note, print, printJson, whenPipeCloses } from './output';
import { examples, jsonOption } from './program';
import { asLine } from './terminal';
import { budgetOption, json, textOfFile, textOrObject, wholeNumber } from './values';

interface Shared {
  text?: boolean;
  untilWaiting?: boolean;
  json?: boolean;
}
type RunFlags = Shared & StartOptions & { input?: unknown; file?: string; detach?: boolean };
type WatchFlags = Shared & { last?: number; all?: boolean; cursor?: string; follow: boolean };

/** What `watch` shows of the past, so that a long run opens at once. */
const RECENT_EVENTS = 200;

const textOption = () => new Option('--text', "also show the model's text as it is written (needs the store)");
const untilWaitingOption = () => new Option('--until-waiting', 'stop when a person is needed, with exit code 6');

export function addRunCommands(program: Command): void {
  program
    .command('run')
    .summary('start a run and follow it to its end')
    .description('Start a run and follow it. Its output goes to standard output, and its progress to standard error.')
    .argument('<agent>', "the agent's name")
    .argument('[input]', 'what to do: text, or a JSON object')
    .option('--input <json>', 'the input as JSON, or @file', json)
    .option('--file <path>', 'read the input from a file, or from standard input with -', textOfFile)
    .option('--id <id>', 'the run id; the same id and request give the same run')
    .addOption(budgetOption("override the agent's limits"))
    .option('--context <json>', 'what tools know and the model does not, as JSON or @file', json)
    .option('--after <run>', 'follow up on an ended run')
    .addOption(new Option('--on-incomplete <what>', 'end, or wait for a person').choices(['return', 'wait']))
    .addOption(new Option('-d, --detach', 'print the run id and return').conflicts(['untilWaiting', 'text']))
    .addOption(untilWaitingOption())
    .addOption(textOption().conflicts('json'))
    .addOption(jsonOption('print only the result, as JSON'))
    .addHelpText(
      'after',
      examples(
        'run support "Refund order 42"',
        'run support --file ticket.txt --id ticket-42 --budget steps=8,usd=0.25',
        `run triage '{"ticketId": 42}' --context @user.json --json`,
      ),
    )
    .action((agent: string, text: string | undefined, flags: RunFlags) => {
      const input = inputFrom(text, flags);
      return withClient((client) => run(client, agent, input, flags));
    });

  program
    .command('watch')
    .summary("follow a run's events")
    .description("Follow a run's events, a line each, and exit with the code of its ending.")
    .argument('<run>', 'the run id')
    .option(
      '--last <n>',
      `begin with the latest n events (default: ${RECENT_EVENTS}, or all with --json)`,
      wholeNumber(0),
    )
    .addOption(new Option('--all', 'begin with the first event').conflicts('last'))
    .addOption(new Option('--cursor <cursor>', 'go on after the event with this cursor').conflicts(['last', 'all']))
    .option('--no-follow', 'print what has happened so far, and return')
    .addOption(untilWaitingOption())
    .addOption(textOption())
    .addOption(jsonOption('print a line of JSON for each event'))
    .addHelpText('after', examples('watch ticket-42 --text', 'watch ticket-42 --no-follow --json'))
    .action((id: string, flags: WatchFlags) => withClient((client) => watch(client, id, flags)));
}

function inputFrom(text: string | undefined, { input, file }: RunFlags): unknown {
  if ([text, input, file].filter((given) => given !== undefined).length !== 1)
    throw new LoopwrightError('invalid_input', 'Give the input once: as an argument, with --input, or with --file.');
  // A lone dash is standard input to many programs, and no use as a task.
  if (text === '-') throw new LoopwrightError('invalid_input', 'To read standard input, use --file -.');
  return input ?? textOrObject(text ?? file?.trim() ?? '');
}

async function run(client: LoopwrightClient, agent: string, input: unknown, flags: RunFlags): Promise<void> {
  const { id, budget, context, after, onIncomplete, detach, untilWaiting = false } = flags;
  const { noWorker } = require('../client/failures') as typeof import('../client/failures');
  const { taskQueue } = client.settings;
  const staffed = await mayHaveWorker(client, taskQueue);
  // A run left in the queue would be started again by whoever retries this command, and both would go on to write.
  if (!staffed && !detach) throw noWorker(taskQueue, ', so the run was not started');
  if (flags.text) await requireStore(client);
  const started = await client.start(agent, input, { id, budget, context, after, onIncomplete });
  if (detach) {
    if (!staffed) note(noWorker(taskQueue, ', so the run waits for one').message);
    return flags.json ? printJson({ runId: started.id }) : print(asLine(started.id));
  }

  const goesOn = `The run ${asLine(started.id)} goes on. To follow it: ${commandLine('watch', started.id)}`;
  whenPipeCloses(() => process.exit(process.exitCode ?? EXIT.closedPipe));
  process.once('SIGINT', () => {
    note(`\n${goesOn}\nTo stop it: ${commandLine('cancel', started.id)}`);
    process.exit(EXIT.interrupted);
  });
  try {
    if (!flags.json) note(`Run ${asLine(started.id)}`);
    const write = flags.json ? () => {} : (text: string) => void process.stderr.write(text);
    const waiting = await follow(started, { text: flags.text }, { write, untilWaiting });
    await finish(started, flags.json ? 'json' : 'output', waiting);
  } catch (error) {
    note(goesOn);
    throw error;
  }
}

async function requireStore({ settings }: LoopwrightClient): Promise<void> {
  const { StoreAccess } = require('../client/store-access') as typeof import('../client/store-access');
  const store = new StoreAccess(settings);
  await store.open().finally(() => store.close());
}

async function watch(client: LoopwrightClient, id: string, flags: WatchFlags): Promise<void> {
  const { all, cursor, text, untilWaiting, json: isJson } = flags;
  const last = flags.last ?? (all || isJson ? undefined : RECENT_EVENTS);
  const watched = client.run(id);
  whenPipeCloses(() => process.exit(process.exitCode ?? EXIT.closedPipe));
  const write = (chunk: string) => void process.stdout.write(chunk);
  const waiting = await follow(
    watched,
    { last, cursor, text, follow: flags.follow },
    { write, untilWaiting, json: isJson },
  );
  await finish(watched, isJson ? 'nothing' : 'output', waiting);
}
