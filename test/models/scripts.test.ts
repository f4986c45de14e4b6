import { OpenAI } from 'openai';
import { z } from 'zod';
import { openaiModel } from '../../src/models/openai';
import { toJsonSchema } from '../../src/models/schema';
import { answer, aside, call, DEFAULT_ASIDE, fault, reply, type Script } from '../../src/testing/script';
import { scriptedModel } from '../../src/testing/scripted-model';
import { after, ask, scripted } from './support';

async function start(how: 'process' | 'chat' | 'responses', script: Script) {
  if (how === 'process') {
    const model = scriptedModel(script);
    return { model, player: model };
  }
  const player = await scripted(script);
  return { model: openaiModel('local', { baseURL: player.url, api: how }), player };
}

describe.each(['process', 'chat', 'responses'] as const)('a script played in %s', (how) => {
  test('gives one turn a request, and records what it was asked', async () => {
    const { model, player } = await start(how, [[call('look', { at: 1 }), call('look', '')], answer({ done: true })]);
    const first = await ask(model);
    expect(first.message.calls).toMatchObject([{ arguments: '{"at":1}' }, { arguments: '{}' }]);
    expect(() => player.assertDone()).toThrow(/1 unused turn/);
    expect((await ask(model, { messages: after(first) })).message.text).toBe('{"done":true}');
    expect(player.requests[1]).toMatchObject({
      index: 1,
      instructions: 'Help.',
      messages: after(first),
      maxOutputTokens: 1_000,
    });
    player.assertDone();
    expect(await ask(model)).toMatchObject({ fault: 'invalid', message: expect.stringContaining('no turn 3') });
    expect(() => player.assertDone()).toThrow(/too many/);
  });

  test('never spends a step on a request that may call no tool', async () => {
    const { model, player } = await start(how, ['Step', aside('Closing words')]);
    const output = toJsonSchema(z.object({ pass: z.boolean(), notes: z.array(z.string()) }));
    const text = async (overrides: object) => (await ask(model, overrides)).message.text;
    expect(await text({ toolChoice: 'none' })).toBe('Closing words');
    expect(await text({ toolChoice: 'none' })).toBe(DEFAULT_ASIDE);
    expect(await text({ toolChoice: 'none', output })).toBe('{"pass":true,"notes":[]}');
    expect(await text({ tools: [] })).toBe('Step');
    player.assertDone();
  });

  test('a function that only ever calls still closes with words', async () => {
    const { model } = await start(how, ({ index }) => call('look', { index }));
    expect((await ask(model, { toolChoice: 'none' })).message).toMatchObject({ text: DEFAULT_ASIDE, calls: [] });
    expect((await ask(model)).message.calls[0].arguments).toBe('{"index":0}');
  });

  test('respects the output cap, Retry-After and an abort', async () => {
    const controller = new AbortController();
    const turns = ['word '.repeat(100), fault(429, { retryAfterMs: 250 })];
    const { model } = await start(
      how,
      ({ index }) => turns[index] ?? (controller.abort(), reply('Late', { delayMs: Infinity })),
    );
    expect(await ask(model, { maxOutputTokens: 5 })).toMatchObject({
      finish: 'cut',
      message: { text: 'word '.repeat(4) },
    });
    expect(await ask(model)).toMatchObject({ fault: 'transient', retryAfterMs: 250 });
    expect(await ask(model, {}, controller.signal)).toMatchObject({ fault: 'aborted' });
  });
});

describe('the scripted server, as other clients see it', () => {
  const connect = async (script: Script) =>
    new OpenAI({ baseURL: (await scripted(script)).url, apiKey: 'k', maxRetries: 0 });

  test('answers without streaming', async () => {
    const client = await connect([call('look'), 'Hi']);
    const completion = await client.chat.completions.create({
      model: 'm',
      messages: [{ role: 'user', content: 'Go' }],
    });
    expect(completion.choices[0]).toMatchObject({
      finish_reason: 'tool_calls',
      message: { tool_calls: [{ function: { name: 'look' } }] },
    });
    expect((await client.responses.create({ model: 'm', input: 'Go' })).output_text).toBe('Hi');
  });

  const calling = (written: string) => ({
    role: 'assistant',
    tool_calls: [{ id: 'a', function: { name: 'look', arguments: written } }],
  });
  const result = { role: 'tool', tool_call_id: 'a', content: '' };

  test.each([
    [/no result follows/, [calling('{}'), { role: 'user', content: 'Go' }]],
    [/answers no call/, [result]],
    [/empty or repeated/, [calling('{}'), result, calling('{}'), result]],
    [/not a JSON object/, [calling('{'), result]],
    [/lone surrogate/, [{ role: 'user', content: '\ud83d' }]],
    [/neither content nor calls/, [{ role: 'assistant', content: '' }]],
  ])('answers 400 with %s', async (message, messages) => {
    const asked = (await connect(['Hi'])).chat.completions.create({ model: 'm', messages: messages as any });
    await expect(asked).rejects.toMatchObject({ status: 400, message: expect.stringMatching(message) });
  });
});
