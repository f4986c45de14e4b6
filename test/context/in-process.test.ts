import { call, scriptedModel, testRunner } from '../../src/testing';
import { agentWith, LIFTED, page, pages } from './agents';

test('a follow-up works in process', async () => {
  const model = scriptedModel(['First answer.', 'Second answer.']);
  const runner = testRunner(agentWith({})(model));
  const first = await runner.run('agent', 'One?');
  expect(await runner.run('agent', 'Two?', { after: first.id })).toMatchObject({ output: 'Second answer.' });
  expect(model.requests[1].messages.map(({ text }) => text)).toEqual(['One?', 'First answer.', 'Two?']);
});

describe('progress, once results are hidden', () => {
  const run = (script) => testRunner(agentWith({ page })(scriptedModel(script))).run('agent', 'Go', { budget: LIFTED });

  test('reading thirty hidden results a second time draws no warning', async () => {
    const { status, events } = await run([...pages(30), ...pages(30), 'Done.']);
    expect(status).toBe('ok');
    expect(events.filter(({ type }) => type === 'progress_stalled')).toEqual([]);
  });

  test('B7 a cycle so long that each result is hidden when it comes round is stopped in its third round', async () => {
    const result = await run(({ index }) => (index < 100 ? call('page', { n: index % 10 }) : 'Done.'));
    expect(result).toMatchObject({ reason: 'no_progress' });
    expect(result.usage.steps).toBeLessThanOrEqual(30);
  });
});
