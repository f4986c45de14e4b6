// Runs each page's compiled examples in order, with a worker for the page's agents. It must exit by itself.
import { existsSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { createWorker } from 'loopwright/worker';

const queue = process.env.LOOPWRIGHT_TASK_QUEUE;
for (const { folder, files } of JSON.parse(process.argv[2])) {
  process.chdir(folder);
  process.env.LOOPWRIGHT_TASK_QUEUE = `${queue}-${folder}`;
  const load = (file) => import(pathToFileURL(file).href);
  const worker = existsSync('agents.js') && (await createWorker({ agents: (await load('agents.js')).agents }));
  const running = worker && worker.run();
  for (const file of files) await load(file);
  if (worker) worker.shutdown();
  await running;
  console.log(`ran ${folder}`);
}
