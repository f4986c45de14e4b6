// The floor that the loop sets: the same agents, with no Temporal.
import type { RunResult } from 'loopwright';
import { testRunner } from 'loopwright/testing';
import { agentsFor, outputOf } from './agents';
import { host } from './host';

host(async (settings) => {
  const runner = testRunner(agentsFor(settings));
  const results = new Map<string, RunResult>();
  return {
    start: async (id, task) => void results.set(id, await runner.run('clerk', task, { id })),
    result: async (id) => outputOf(results.get(id)!),
  };
});
