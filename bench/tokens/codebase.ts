// The codebase example, against the same run with no views and nothing hidden.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { codebaseAgent, CONSENT, TASK } from '../../examples/codebase/agents';
import { script } from '../../examples/codebase/script';
import { openaiModel } from '../../src';
import type { AssistantMessage } from '../../src/models/model';
import { type ScriptRequest, startModelServer, testRunner } from '../../src/testing';
import { fillerFor, percentages, Scorer, sizeOf } from './score';

type Agent = ReturnType<typeof codebaseAgent>;

export async function measureCodebase() {
  const whole = await requestsOf(withNothingHidden);
  const sent = await requestsOf((agent) => agent);
  const replies = whole.at(-1)?.messages.filter((message) => message.role === 'assistant') ?? [];
  const scorer = new Scorer();
  let step = 0;
  for (const request of sent) {
    if (request.toolChoice === 'none') scorer.extra(request);
    else scorer.step(replies[step] ?? NO_CALLS, whole[step++] ?? request, request);
  }
  const [before = 0, after = 0] = [whole, sent].map((all) => sizeOf({ ...(all.at(-1) as ScriptRequest), tools: [] }));
  return { last: { whole: before, sent: after, saved: 100 * (1 - after / before) }, run: percentages([scorer.score]) };
}

const NO_CALLS: AssistantMessage = { role: 'assistant', text: '', calls: [] };

const withNothingHidden = (agent: Agent): Agent => ({
  ...agent,
  tools: Object.fromEntries(
    Object.entries(agent.tools ?? {}).map(([name, tool]) => [name, { ...tool, view: undefined }]),
  ),
  compaction: { keepSteps: 1000, resultChars: 100_000 },
});

async function requestsOf(change: (agent: Agent) => Agent): Promise<readonly ScriptRequest[]> {
  const scratch = mkdtempSync(join(tmpdir(), 'loopwright-codebase-'));
  const server = await startModelServer((request) =>
    request.toolChoice === 'none' ? fillerFor(request) : script(request),
  );
  try {
    const model = openaiModel('scripted', { baseURL: server.url, apiKey: 'none' });
    const runner = testRunner({ codebase: change(codebaseAgent(model, scratch)) });
    const result = await runner.run('codebase', TASK, { decide: () => ({ decision: 'approve', message: CONSENT }) });
    if (result.status !== 'ok')
      throw new Error(`The codebase example ended ${result.status}: ${result.trace.join('\n')}`);
    return server.requests;
  } finally {
    await server.close();
    rmSync(scratch, { recursive: true, force: true });
  }
}
