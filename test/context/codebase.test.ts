import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { codebaseChecks } from '../../bench/tokens';
import { measureCodebase } from '../../bench/tokens/codebase';
import { codebaseAgent, CONSENT, TASK } from '../../examples/codebase/agents';
import { script } from '../../examples/codebase/script';
import { Workspace } from '../../examples/codebase/workspace';
import { call, scriptedModel, testRunner } from '../../src/testing';
import { pendingOf, scratchFolder, startApp } from '../support/harness';

const never = new AbortController().signal;

test.concurrent('the agent asks, writes a limiter, sees two tests fail, and fixes them', async () => {
  const scratch = scratchFolder();
  await using app = await startApp({ script, agents: (model) => ({ codebase: codebaseAgent(model, scratch) }) });
  const run = await app.start(TASK);
  const [question] = await pendingOf(run);
  expect(question).toMatchObject({ reason: 'needs_input', nextStep: expect.stringContaining('Shall I write one?') });
  await run.approve(question.requestId, { by: 'on-call', message: CONSENT });

  const result = await run.result();
  expect(result).toMatchObject({ status: 'ok', usage: { toolCalls: 11, retries: 0 } });
  expect(result.effects.map(({ tool }) => tool)).toEqual(['write_file', 'edit_file', 'edit_file']);
  const sent = app.server.requests.flatMap(({ messages }) => messages.map(({ text }) => text)).join('\n');
  expect(sent).toMatch(/# fail 2.*# fail 0/s);
  expect(await new Workspace(scratch, run.id).test(never)).toMatchObject({ passed: true });
  expect(await new Workspace(scratch, 'another run').test(never)).toMatchObject({ passed: false });
});

test.concurrent('an answer is sent back twice while the tests fail, and then the run is unverified', async () => {
  const plan = call('set_plan', { goal: 'Limit', steps: ['Do it'], done_when: 'The tests pass' });
  const model = scriptedModel([[plan, call('update_plan', { step: 1, status: 'done' })], 'Done.', 'Done.', 'Done.']);
  const runner = testRunner({ codebase: codebaseAgent(model, scratchFolder()) });
  expect(await runner.run('codebase', TASK, { onIncomplete: 'return' })).toMatchObject({ reason: 'unverified' });
  model.assertDone();
});

test.concurrent('the last request is at least 80% smaller, with full recall', async () => {
  expect(codebaseChecks(await measureCodebase()).filter(({ met }) => !met)).toEqual([]);
});

test.concurrent('the tools and the tests stay inside the copy', async () => {
  const scratch = scratchFolder();
  const outside = join(scratch, 'outside.txt');
  writeFileSync(outside, 'private');
  const workspace = new Workspace(scratch, '../run');
  await expect(workspace.read('../outside.txt')).rejects.toThrow('outside the project');
  await expect(workspace.read(outside)).rejects.toThrow('outside the project');
  await expect(workspace.write('src/../../new.txt', '')).rejects.toThrow('outside the project');
  expect(existsSync(join(scratch, 'new.txt'))).toBe(false);

  await workspace.write('test/auth.spec.ts', `import { readFileSync } from 'node:fs'; readFileSync('../outside.txt');`);
  expect(await workspace.test(never)).toEqual({ passed: false, log: expect.stringContaining('ERR_ACCESS_DENIED') });
});
