// `npm start`: one run of the bookstore agent, on a Temporal server of its own.
import { createInterface } from 'node:readline/promises';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { openaiModel } from 'loopwright';
import { reply, startModelServer } from 'loopwright/testing';
import { createWorker } from 'loopwright/worker';
import { eventLine } from '../../dist/cli/event-lines';
import { asJson, asLine, asText } from '../../dist/cli/terminal';
import { startDevServer } from '../../dist/dev';
import { bookstoreAgents, modelName } from './agents';
import { PURCHASE, PURCHASED, purchaseCalls, REFUND, refundCalls, REFUNDED } from './script';

const STATE = '.loopwright/demo';
const interactive = process.stdin.isTTY && process.stdout.isTTY;

async function ask(question: string): Promise<string> {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  terminal.on('SIGINT', () => process.exit(130));
  return terminal.question(question).finally(() => terminal.close());
}

async function chooseModel() {
  if (process.env.OPENAI_API_KEY || process.env.OPENAI_BASE_URL) {
    console.log(`Model: ${modelName}, a real one, since OPENAI_API_KEY or OPENAI_BASE_URL is set.`);
    return { model: openaiModel(modelName) };
  }
  console.log('Model: scripted. Set OPENAI_API_KEY or OPENAI_BASE_URL, and OPENAI_MODEL, for a real one.');
  const server = await startModelServer([...purchaseCalls, ...refundCalls, reply(`${PURCHASED} ${REFUNDED}`)]);
  return { model: openaiModel('scripted', { baseURL: server.url }), server };
}

async function isApproved(question: string): Promise<boolean> {
  if (interactive) return /^y/i.test((await ask(`\nApprove ${question}? [y/N] `)).trim());
  console.log(`\nApprove ${question}? There is no terminal to ask, so the demo answers yes.`);
  return true;
}

async function main(): Promise<void> {
  const { model, server } = await chooseModel();
  console.log('Starting Temporal. The first time, this installs it.');
  const temporal = await startDevServer({ dbFile: `${STATE}/temporal.db` });
  Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });
  const worker = await createWorker({
    agents: bookstoreAgents(model),
    address: temporal.address,
    namespace: 'default',
    // A queue of its own leaves out the runs of an earlier demo that was interrupted.
    taskQueue: `demo-${Date.now()}`,
    store: `${STATE}/store`,
    // The event lines tell all that the log would, short of an exception.
    logger: { debug() {}, info() {}, warn() {}, error: console.error },
    onEvent: (event) => console.log(eventLine(event)),
  });
  const working = worker.run();

  const input = `${PURCHASE} ${REFUND}`;
  console.log(`\nCustomer: ${input}\n`);
  const run = await worker.client.start('bookstore', input);
  const link = `${temporal.uiUrl}/namespaces/default/workflows/${run.id}`;
  let result = await run.result({ untilWaiting: true });
  while (result.status === 'waiting') {
    for (const { requestId, tool = '', input: args } of result.pending) {
      if (interactive) console.log(`\nThe run waits in Temporal: ${link}`);
      const decide = (await isApproved(`${asLine(tool)} ${asJson(args)}`)) ? 'approve' : 'reject';
      await run[decide](requestId, { by: interactive ? 'terminal' : 'demo' });
    }
    result = await run.result({ untilWaiting: true });
  }

  console.log(`\nResult: ${result.status}${result.status === 'ok' ? '' : ` (${result.reason})`}`);
  console.log(
    asText(
      result.status === 'ok' ? result.output : result.status === 'failed' ? result.message : result.missing.join('\n'),
    ),
  );
  for (const { tool, input: args, outcome } of result.effects) console.log(`  ${outcome}: ${tool} ${asJson(args)}`);
  console.log(`\nTemporal UI: ${link}`);
  if (interactive) await ask('Press Enter to stop the server. ');
  else console.log('The server stops now. In a terminal, it stays up until you press Enter.');

  worker.shutdown();
  await working;
  await Promise.all([temporal.stop(), server?.close()]);
  // Rejecting the refund is a fine way to try the demo; anything else short of ok is a fault.
  if (result.status !== 'ok' && result.reason !== 'rejected') process.exitCode = 1;
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exit(1);
});
