// Runs the codebase agent on a Temporal server of its own: npm run example:codebase
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { createInterface } from 'node:readline/promises';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import type { PendingRequest } from 'loopwright';
import type { LoopwrightClient } from 'loopwright/client';
import { createWorker } from 'loopwright/worker';
import { eventLine } from '../../dist/cli/event-lines';
import { asText } from '../../dist/cli/terminal';
import { startDevServer } from '../../dist/dev';
import { agents, CONSENT, live, SCRATCH, TASK } from './agents';
import { Workspace } from './workspace';

const say = (text: string) => console.log(asText(text));

async function main(): Promise<void> {
  say(
    live
      ? 'Model: live.'
      : 'Model: scripted; the tools are real. Set OPENAI_API_KEY or OPENAI_BASE_URL for a live one.',
  );
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  const server = await startDevServer({ ui: false });
  try {
    const logger = { debug() {}, info() {}, warn: console.error, error: console.error };
    const place = { address: server.address, namespace: 'default', store: join(SCRATCH, 'store') };
    const worker = await createWorker({ agents, ...place, logger, onEvent: (event) => console.log(eventLine(event)) });
    await Promise.all([worker.run(), work(worker.client).finally(() => worker.shutdown())]);
  } finally {
    await server.stop();
  }
}

async function work(client: LoopwrightClient<typeof agents>): Promise<void> {
  say(`Task: ${TASK}`);
  const run = await client.start('codebase', TASK, { id: `codebase-${randomUUID()}` });
  let result = await run.result({ untilWaiting: true });
  while (result.status === 'waiting') {
    for (const request of result.pending) {
      const message = await ask(request);
      await (message
        ? run.approve(request.requestId, { by: 'you', message })
        : run.reject(request.requestId, { by: 'you' }));
    }
    result = await run.result({ untilWaiting: true });
  }
  say(`${result.status}: ${result.status === 'ok' ? result.output : result.reason}`);
  say(`The changed project is in ${new Workspace(SCRATCH, run.id).root}`);
  if (result.status !== 'ok') process.exitCode = 1;
}

/** No answer ends the run. */
async function ask({ reason, nextStep }: PendingRequest): Promise<string | undefined> {
  say(`The agent asks: ${nextStep}`);
  if (reason !== 'needs_input') return undefined;
  if (!process.stdin.isTTY) {
    say(`There is no terminal, so the answer is given for you: ${CONSENT}`);
    return CONSENT;
  }
  const terminal = createInterface(process.stdin, process.stdout);
  return terminal.question('Your answer, or nothing to stop: ').finally(() => terminal.close());
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
