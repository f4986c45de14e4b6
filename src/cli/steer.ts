import { type Command, Option } from 'commander';
import type { LoopwrightClient, Queued } from '../client';
import type { Approval, Receipt, Rejection, UserMessage } from '../contract';
import { LoopwrightError } from '../errors';
import { commandLine, mayHaveWorker, withClient } from './connection';
import { note, print, printJson } from './output';
import { examples, jsonOption } from './program';
import { asLine } from './terminal';
import { budgetOption, byOption, json as jsonValue, nameOf } from './values';

type Flags<Sent> = Partial<Sent> & { json?: boolean };

const QUEUED =
  'No worker answered, so it is queued for the next one. Start one with `loopwright worker <agents file>`.';

export function addSteerCommands(program: Command): void {
  const decision = (name: string, description: string) =>
    program
      .command(name)
      .description(description)
      .argument('<run>', 'the run id')
      .argument('<request>', 'the request id, from `pending` or `show`')
      .addOption(byOption());

  decision('approve', 'let a tool call run, or an incomplete run carry on')
    .option('--input <json>', 'for a tool call: all its arguments, edited, as JSON or @file', jsonValue)
    .option('--message <text>', 'for an incomplete run: what to tell the model')
    .addOption(budgetOption('for an incomplete run: amounts to add'))
    .addOption(new Option('--resolve <outcome>', 'what became of the unknown write').choices(['done', 'failed']))
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(
        'approve ticket-42 r1 --by on-call',
        `approve ticket-42 r1 --input '{"orderId": "42", "cents": 500}'`,
        'approve ticket-42 r2 --budget steps=10 --message "Try the archive"',
        'approve ticket-42 r3 --resolve done',
      ),
    )
    .action((run: string, request: string, { json, by, ...rest }: Flags<Approval>) =>
      withClient(async (client) => report(await client.run(run).approve(request, { ...rest, by: nameOf(by) }), json)),
    );

  decision('reject', 'refuse a tool call, or end an incomplete run')
    .option('--reason <text>', 'why; the model is told')
    .addOption(jsonOption())
    .addHelpText('after', examples('reject ticket-42 r1 --reason "Outside the return window"'))
    .action((run: string, request: string, { json, by, reason }: Flags<Rejection>) =>
      withClient(async (client) => report(await client.run(run).reject(request, { reason, by: nameOf(by) }), json)),
    );

  program
    .command('send')
    .description('tell a running agent something')
    .argument('<run>', 'the run id')
    .argument('<text>', 'what the model sees at its next step')
    .addOption(byOption())
    .option('--id <id>', 'a message is seen once for each id, so that sending can be retried')
    .addOption(jsonOption())
    .addHelpText('after', examples('send ticket-42 "The customer prefers store credit"'))
    .action((run: string, text: string, flags: Flags<UserMessage>) =>
      withClient((client) => send(client, run, text, flags)),
    );

  program
    .command('cancel')
    .description('stop a run, once its writes in flight have settled')
    .argument('<run>', 'the run id')
    .addOption(jsonOption())
    .addHelpText('after', examples('cancel ticket-42'))
    .action((run: string, { json }: Flags<object>) => withClient((client) => cancel(client, run, json)));
}

function report(reply: Receipt | Queued, json?: boolean): void {
  if (json) printJson(reply);
  if ('queued' in reply) return note(QUEUED);
  const { requestId, decision, by, applied } = reply;
  if (!json)
    print(asLine(`Request ${requestId} ${applied ? 'is' : 'was already'} ${decision}${by ? ` by ${by}` : ''}.`));
}

async function send(client: LoopwrightClient, run: string, text: string, { json, by, id }: Flags<UserMessage>) {
  const reply = await client.run(run).send(text, { by: nameOf(by), id });
  if (json) printJson(reply);
  if ('queued' in reply) return note(QUEUED);
  if (!json)
    print(reply.applied ? 'Sent. The model sees it at its next step.' : 'A message with this id was sent before.');
}

async function cancel(client: LoopwrightClient, id: string, json?: boolean) {
  const { status, taskQueue } = await client.run(id).describe();
  if (status !== 'running' && status !== 'waiting')
    throw new LoopwrightError('refused', `The run has already ended. See ${commandLine('show', id)}`);
  await client.run(id).cancel();
  if (json) printJson({ runId: id, cancelling: true });
  else print('Cancelling. The run ends once its writes in flight have settled.');
  if (!(await mayHaveWorker(client, taskQueue))) note(QUEUED);
}
