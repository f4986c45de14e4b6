import { defineAgent } from '../../src';
import { scriptedModel, testRunner } from '../../src/testing';

test('a follow-up works in process', async () => {
  const model = scriptedModel(['First answer.', 'Second answer.']);
  const runner = testRunner({ chat: defineAgent({ model, instructions: 'Answer.' }) });
  const first = await runner.run('chat', 'One?');
  expect(await runner.run('chat', 'Two?', { after: first.id })).toMatchObject({ output: 'Second answer.' });
  expect(model.requests[1].messages.map(({ text }) => text)).toEqual(['One?', 'First answer.', 'Two?']);
});
