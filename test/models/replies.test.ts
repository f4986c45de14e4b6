import { OpenAI } from 'openai';
import { openaiModel } from '../../src/models/openai';
import { call, fault, reply } from '../../src/testing/script';
import { chunk, events } from '../support/raw-server';
import { after, APIS, ask, raw, request, scripted, serving } from './support';

const from = async (body: string | object, api: 'chat' | 'responses' = 'chat') =>
  ask(openaiModel('local', { baseURL: (await serving(body)).url, api }));
const piece = (fields: object, called: object) => chunk({ tool_calls: [{ ...fields, function: called }] });

describe.each(APIS)('replies over %s', (api) => {
  const playing = async (...script: any[]) => {
    const server = await scripted(script);
    const idleTimeout = script[0].name === 'stall' ? 300 : undefined;
    return { server, model: openaiModel('local', { baseURL: server.url, api, idleTimeout }) };
  };

  test('text arrives live, and beside calls', async () => {
    const { model } = await playing(reply(call('look', { at: 1 }), { text: 'One moment 😀', chunkDelayMs: 1 }));
    const heard: string[] = [];
    const result = await model.generate(request(), {
      signal: new AbortController().signal,
      onText: (text) => heard.push(text),
    });
    expect(heard).toEqual(['One ', 'moment ', '😀']);
    expect(result).toMatchObject({
      message: { text: 'One moment 😀', calls: [{ name: 'look', arguments: '{"at":1}' }] },
    });
  });

  test.concurrent.each([
    ['server_error', 'transient', false],
    ['rate_limit', 'transient', false],
    ['reset', 'transient', true],
    ['stall', 'transient', true],
    ['cut_stream', 'transient', true],
    ['error_in_stream', 'transient', true],
    ['quota', 'unavailable', false],
    ['bad_key', 'unavailable', false],
    ['overflow', 'overflow', false],
    ['bad_call', 'bad_call', false],
    ['invalid', 'invalid', false],
  ] as const)('%s is %s, billed %s, and is not asked again', async (name, kind, billed) => {
    const { model, server } = await playing(fault(name));
    expect(await ask(model)).toMatchObject({ kind: 'fault', fault: kind, billed });
    expect(server.requests.slice(1)).toEqual([]);
  });

  test('E6: a cut reply, a refusal and an empty reply are told apart', async () => {
    const { model } = await playing(call('look', { text: 'x'.repeat(500) }), fault('refusal'), fault('empty'));
    expect(await ask(model, { maxOutputTokens: 20 })).toMatchObject({ finish: 'cut', usage: { outputTokens: 20 } });
    expect(await ask(model)).toMatchObject({ finish: 'refused', message: { text: 'I cannot help with that.' } });
    expect(await ask(model)).toMatchObject({ finish: 'complete', message: { text: '', calls: [] } });
  });

  test('E7: usage that is missing or zero is absent', async () => {
    const usages = [null, { inputTokens: 0, outputTokens: 0 }, { outputTokens: 0 }];
    const { model } = await playing(...usages.map((usage) => reply('Hi', { usage })));
    for (const _ of usages) expect(await ask(model)).not.toHaveProperty('usage');
  });

  test('aborting closes the request', async () => {
    const controller = new AbortController();
    const { model, server } = await playing(reply('word '.repeat(1_000), { chunkDelayMs: 20 }));
    const result = await model.generate(request(), { signal: controller.signal, onText: () => controller.abort() });
    expect(result).toMatchObject({ fault: 'aborted', billed: true });
    while (!server.requests[0]!.aborted) await new Promise((resolve) => setTimeout(resolve, 10));
    expect(await ask(model, {}, controller.signal)).toMatchObject({ fault: 'aborted', billed: false });
  });

  test("a user's own client is used, without its retries", async () => {
    const server = await scripted([fault(500), fault('reset'), 'Hi']);
    const model = openaiModel('local', {
      api,
      client: new OpenAI({ baseURL: server.url, apiKey: 'k', maxRetries: 5 }),
    });
    expect(await ask(model)).toMatchObject({ fault: 'transient', billed: false });
    expect(await ask(model)).toMatchObject({ fault: 'transient', billed: true });
    expect(await ask(model)).toMatchObject({ message: { text: 'Hi' } });
  });

  test('an endless stream is cut', async () => {
    const words = 'x'.repeat(100_000);
    const more = events(
      api === 'chat' ? chunk({ content: words }) : { type: 'response.output_text.delta', delta: words },
    );
    const server = await raw((response) => response.on('drain', () => response.write(more)).write(more));
    const result = await ask(openaiModel('local', { baseURL: server.url, api }));
    expect(result.finish).toBe('cut');
    expect(result.message.text.length).toBeLessThan(4_500_000);
  });
});

describe('odd Chat streams', () => {
  test('E6: calls count under "stop", and text under "tool_calls"', async () => {
    const called = await from(
      events(piece({ index: 0, id: 'a' }, { name: 'look', arguments: '{}' }), chunk({}, 'stop')),
    );
    expect(called).toMatchObject({ finish: 'complete', message: { calls: [{ name: 'look' }] } });
    expect(await from(events(chunk({ content: 'Hi' }, 'tool_calls')))).toMatchObject({
      finish: 'complete',
      message: { text: 'Hi', calls: [] },
    });
  });

  test('E5: empty arguments and arguments as an object become JSON text', async () => {
    const tool_calls = [undefined, '', { at: 1 }, '{"at'].map((given) => ({
      function: { name: 'look', arguments: given },
    }));
    const { message } = await from({ choices: [{ message: { tool_calls } }] });
    expect(message.calls.map((made: any) => made.arguments)).toEqual(['{}', '{}', '{"at":1}', '{"at']);
  });

  test.each([
    ['no index', [{ id: 'a' }, { id: 'b' }]],
    [
      'the same index',
      [
        { index: 0, id: 'a' },
        { index: 0, id: 'b' },
      ],
    ],
    ['no index and no id', [{ id: '' }, { id: '' }]],
  ])('parallel calls with %s stay apart', async (_, heads) => {
    const pieces = heads.map((fields, at) => piece(fields, { name: 'look', arguments: `{"at":${at}}` }));
    const { message } = await from(events(...pieces, chunk({}, 'tool_calls')));
    expect(message.calls.map((made: any) => made.arguments)).toEqual(['{"at":0}', '{"at":1}']);
  });

  test('interleaved calls that repeat their name and id are put together', async () => {
    const pieces = ['{"at":', '{"x":1}', '}'].flatMap((text) =>
      [0, 1].map((index) => piece({ index, id: `c${index}` }, { name: 'look', arguments: text })),
    );
    const { message } = await from(events(...pieces, chunk({}, 'tool_calls')));
    expect(message.calls).toEqual(['c0', 'c1'].map((id) => ({ id, name: 'look', arguments: '{"at":{"x":1}}' })));
  });

  test('signed reasoning is echoed whole, and so are fields on calls', async () => {
    const detail = (fields: object) => chunk({ reasoning_details: [{ type: 'reasoning.text', index: 0, ...fields }] });
    const signed = piece({ index: 0, id: 'a', extra_content: { signature: 's' } }, { name: 'look', arguments: '{}' });
    const server = await serving(
      events(detail({ text: 'a' }), detail({ text: 'b' }), detail({ signature: 'z' }), signed, chunk({}, 'stop')),
    );
    const model = openaiModel('local', { baseURL: server.url });
    await ask(model, { messages: after(await ask(model)) });
    expect(server.requests[1]!.body.messages[2]).toMatchObject({
      reasoning_details: [{ type: 'reasoning.text', index: 0, text: 'ab', signature: 'z' }],
      tool_calls: [{ id: 'a', extra_content: { signature: 's' } }],
    });
  });

  test('a BOM, CRLF and a character split between packets read cleanly', async () => {
    const bytes = Buffer.from(`\ufeff${events(chunk({ content: '😀' }, 'stop')).replaceAll('\n', '\r\n')}`);
    const middle = bytes.indexOf('😀') + 2;
    const server = await raw((response) =>
      response.write(bytes.subarray(0, middle), () => setTimeout(() => response.end(bytes.subarray(middle)), 20)),
    );
    expect(await ask(openaiModel('local', { baseURL: server.url }))).toMatchObject({ message: { text: '😀' } });
  });

  test('a finished stream that is left open does not hold up the reply', async () => {
    const server = await raw((response) => response.write(events(chunk({ content: 'Hi' }, 'stop'), '[DONE]')));
    expect(await ask(openaiModel('local', { baseURL: server.url }))).toMatchObject({ finish: 'complete' });
  });

  test('keep-alive comments do not hide a stall', async () => {
    const server = await raw((response) => {
      const timer = setInterval(() => response.write(': working\n\n'), 20);
      response.on('close', () => clearInterval(timer));
    });
    const result = await ask(openaiModel('local', { baseURL: server.url, idleTimeout: '200ms' }));
    expect(result).toMatchObject({ fault: 'transient', message: expect.stringContaining('idleTimeout') });
  });

  test.each([
    ['no finish reason', events(chunk({ content: 'Hi' }), '[DONE]')],
    ['a finish reason of error', events(chunk({ content: 'Hi' }, 'error'))],
    ['a garbled event', events(chunk({ content: 'a' }), '{"choi', chunk({ content: 'c' }, 'stop'))],
    ['a web page', '<html>Sign in</html>'],
    ['nothing', ''],
  ])('%s is no reply', async (_, body) => {
    expect(await from(body)).toMatchObject({ kind: 'fault', fault: 'transient' });
  });
});

describe('odd Responses streams', () => {
  const said = (text: string, phase: string) => ({ type: 'message', phase, content: [{ type: 'output_text', text }] });

  test('commentary is not the answer', async () => {
    const output = [said('Thinking.', 'commentary'), said('42', 'final_answer')];
    expect((await from({ output }, 'responses')).message.text).toBe('42');
    expect((await from({ output: output.slice(0, 1) }, 'responses')).message.text).toBe('');
  });

  test('reasoning with nothing after it is not kept', async () => {
    const { message } = await from({ output: [{ type: 'reasoning', encrypted_content: 'x' }] }, 'responses');
    expect(message.opaque).toBeUndefined();
  });

  test('a failed or filtered response under a 200 is seen', async () => {
    const failed = events({ type: 'response.failed', response: { error: { code: 'context_length_exceeded' } } });
    expect(await from(failed, 'responses')).toMatchObject({ fault: 'overflow' });
    const filtered = events({
      type: 'response.incomplete',
      response: { incomplete_details: { reason: 'content_filter' } },
    });
    expect(await from(filtered, 'responses')).toMatchObject({ finish: 'refused' });
  });
});

describe('errors', () => {
  const failing = async (status: number, body: string | object, headers = {}) =>
    ask(openaiModel('local', { baseURL: (await serving(body, status, headers)).url, apiKey: 'open-sesame' }));

  test.each([
    [429, { error: { code: 'project_spend_limit_exceeded' } }, 'unavailable'],
    [402, { error: { message: 'Insufficient Balance' } }, 'unavailable'],
    [400, [{ error: { code: 400, message: 'API key not valid.' } }], 'unavailable'],
    [400, { message: 'Invalid model: x' }, 'unavailable'],
    [308, '', 'unavailable'],
    [400, { error: { type: 'exceed_context_size_error' } }, 'overflow'],
    [400, { object: 'error', message: "This model's maximum context length is 4096 tokens" }, 'overflow'],
    [413, '<html>Too large</html>', 'overflow'],
    [429, { error: { code: 'slow_down' } }, 'transient'],
    [408, '', 'transient'],
    [502, '<html>Bad gateway</html>', 'transient'],
    [422, { detail: [{ msg: 'Extra inputs are not permitted' }] }, 'invalid'],
  ])('%s %j is %s', async (status, body, kind) => {
    expect(await failing(status, body)).toMatchObject({ fault: kind, billed: false });
  });

  test('a filtered prompt is a refusal', async () => {
    expect(await failing(400, { error: { code: 'content_filter' } })).toMatchObject({ finish: 'refused' });
  });

  test('Retry-After is read in seconds, milliseconds or as a date', async () => {
    const delay = async (headers: object) => (await failing(429, '', headers)).retryAfterMs;
    expect(await delay({ 'retry-after': '2' })).toBe(2_000);
    expect(await delay({ 'retry-after': '2', 'retry-after-ms': '1500' })).toBe(1_500);
    expect(await delay({ 'retry-after': new Date(Date.now() + 600_000).toUTCString() })).toBeGreaterThan(500_000);
    expect(await delay({ 'retry-after': 'soon' })).toBeUndefined();
  });

  test('a message is one short line with no key in it', async () => {
    const { message } = await failing(401, {
      error: `Bad key open-sesame,\n\u001b[2J not sk-proj-abcdefghijkl ${'x'.repeat(9_000)}`,
    });
    expect(message).toMatch(/^HTTP 401: Bad key \[key\], \[2J not \[key\] [x… ]+ \(check the API key\)$/);
    expect(message.length).toBeLessThanOrEqual(500);
  });

  test('a refused connection is not billed', async () => {
    const server = await scripted([]);
    await server.close();
    const client = new OpenAI({ baseURL: server.url, apiKey: 'k' });
    for (const options of [{ baseURL: server.url }, { client }]) {
      expect(await ask(openaiModel('local', options))).toMatchObject({ fault: 'transient', billed: false });
    }
  });
});
