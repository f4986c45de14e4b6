// `npm run chaos`. See docs/guarantees.md.
import { randomInt } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import { Command } from 'commander';
import { Books } from './books';
import { People } from './people';
import { report } from './report';
import { setStage, type Stage } from './stage';
import { Storm } from './storm';

const SIZES = {
  full: { runs: 500, rounds: 4, limitMs: 30 * 60_000 },
  short: { runs: 60, rounds: 1, limitMs: 8 * 60_000 },
};

interface Options {
  seed: string;
  short?: true;
  breakKeys?: true;
}

async function main({ seed, short, breakKeys }: Options): Promise<boolean> {
  const { runs, rounds, limitMs } = short ? SIZES.short : SIZES.full;
  const began = Date.now();
  const say = (text: string) => console.error(`${((Date.now() - began) / 1000).toFixed(0).padStart(5)} s  ${text}`);
  const over = new AbortController();
  setMaxListeners(0, over.signal);
  const stopped = once(over.signal, 'abort');
  setTimeout(() => over.abort(`The limit of ${limitMs / 60_000} minutes was reached.`), limitMs);
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => over.abort('It was interrupted.'));

  console.log(`Seed ${seed}: ${runs} runs${breakKeys ? ', with idempotency keys broken on purpose' : ''}.`);
  const books = new Books();
  const cleanUps: (() => unknown)[] = [];
  try {
    const stage = await setStage(seed, books, breakKeys ?? false, (cleanUp) => cleanUps.unshift(cleanUp));
    const storm = new Storm(
      seed,
      books,
      stage,
      new People(seed, books, stage.shop, stage.client, over.signal),
      over.signal,
    );
    cleanUps.unshift(() => storm.calm());
    const blowing = storm.blow(runs, rounds, (blow) => say(`${blow}, with ${books.openRuns} runs open`));
    await Promise.race([blowing, stopped]).catch((error: unknown) => over.abort(String(error)));
    if (over.signal.aborted) books.mishaps.push(String(over.signal.reason));
    else await closeBooks(books, stage);
    say('over');
  } finally {
    over.abort();
    for (const cleanUp of cleanUps) await cleanUp();
  }
  const { text, passed } = report(books);
  console.log(text);
  return passed;
}

/** Adds what only Temporal and the model server know. */
async function closeBooks(books: Books, { client, model }: Stage): Promise<void> {
  const { count } = await client.temporal.workflow.count(`ExecutionStatus = 'ContinuedAsNew'`);
  books.strike('continued as new', count);
  try {
    model.assertDone();
  } catch (error) {
    books.mishaps.push(`The model server refused a request. ${String(error)}`);
  }
}

const options = new Command('npm run chaos --')
  .description('Runs agents while workers, Temporal, the store, the model and the shop fail, and checks the books.')
  .option('--seed <text>', 'decides the orders and the faults', String(randomInt(1e6)))
  .option('--short', `${SIZES.short.runs} runs in place of ${SIZES.full.runs}`)
  .option('--break-keys', 'send a new idempotency key with every attempt, which must fail the checks')
  .parse()
  .opts<Options>();
// Calls that wait on a lost run would keep the process alive.
void main(options).then((passed) => process.exit(passed ? 0 : 1));
