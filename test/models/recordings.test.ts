import type { Message } from '../../src/models/model';
import { openaiModel } from '../../src/models/openai';
import { countTokens, tokenBound } from '../../src/models/tokens';
import { readRequest } from '../../src/testing/wire-requests';
import { contentsOf, recordings, replay, type Recording } from '../support/recordings';
import { after, ask, closing, request } from './support';

const FAULT_BY_NAME: [RegExp, string][] = [
  [/error-context/, 'overflow'],
  [/quota|bad-key|404-model/, 'unavailable'],
  [/429|error-in-stream/, 'transient'],
  [/tool-use-failed/, 'bad_call'],
  [/max-tokens|orphan-reasoning/, 'invalid'],
];

async function play(name: string, asRecorded: boolean) {
  const recording: Recording = recordings.read(name);
  const server = await closing(replay(recording, { asRecorded }));
  const model = openaiModel('gpt-5-mini', { baseURL: server.url, api: recording.api });
  const results = [];
  let messages: readonly Message[] = request().messages;
  // One request more than was recorded shows what is echoed of the last reply.
  for (let step = 0; step <= recording.exchanges.length; step++) {
    const result = await ask(model, { messages });
    results.push(result);
    if (result.kind === 'reply') messages = [...after(result, messages), { role: 'user', text: 'Go on' }];
  }
  return { ...recording, results, sent: server.requests.map(({ body }) => body) };
}

recordings.describe('E1: recorded replies', () => {
  const cases = recordings.names.flatMap((name) => [[name, 'streamed'] as const, [name, 'as recorded'] as const]);
  for (const [name, framing] of cases) {
    test(`${name}, ${framing}`, async () => {
      const { api, exchanges, results, sent } = await play(name, framing === 'as recorded');
      expect(sent).toHaveLength(exchanges.length + 1);
      exchanges.forEach((exchange, at) => {
        const { failed, text, calls, usage, echoes } = contentsOf(api, exchange);
        const expected = failed
          ? { kind: 'fault', fault: FAULT_BY_NAME.find(([pattern]) => pattern.test(name))?.[1] }
          : { kind: 'reply', finish: name.endsWith('length') ? 'cut' : 'complete', message: { text, calls } };
        expect(results[at]).toMatchObject(expected);
        if (failed) return;
        const counted = results[at].usage;
        expect(counted?.inputTokens).toBe((usage?.prompt_tokens ?? usage?.input_tokens) || undefined);
        expect(counted && counted.inputTokens + counted.outputTokens).toBe(usage?.total_tokens || undefined);
        const next = sent[at + 1].messages ?? sent[at + 1].input;
        expect(next).toEqual(expect.arrayContaining(echoes.map((echo) => expect.objectContaining(echo))));
        for (const { id } of calls) expect(JSON.stringify(next)).toContain(id);
      });
      expect(() => readRequest(api, JSON.stringify(sent.at(-1)))).not.toThrow();
    });
  }

  test('cache writes and reads are counted apart', async () => {
    const [written, read] = (await play('openai-chat-cache-write-read', false)).results.map(({ usage }) => usage);
    expect(written.cachedTokens + read.cacheWriteTokens).toBe(0);
    expect(written.cacheWriteTokens).toBeGreaterThan(1_024);
    expect(read.cachedTokens).toBe(written.cacheWriteTokens);
  });

  test('output items go back to Responses unchanged and in order', async () => {
    const { exchanges, sent } = await play('openai-responses-tool', false);
    const { output } = exchanges[0]!.response;
    expect(sent[1].input.slice(1, 1 + output.length)).toEqual(output);
  });

  test('the estimate and the bound are never below what a provider counted', () => {
    const counted = recordings.names.flatMap((name) => {
      const { api, exchanges }: Recording = recordings.read(name);
      const [first] = exchanges;
      const { usage } = contentsOf(api, first!);
      if (!first!.request || !usage) return [];
      const asked = request(readRequest(api, JSON.stringify(first!.request)));
      return [
        {
          name,
          real: usage.prompt_tokens ?? usage.input_tokens,
          ours: Math.min(countTokens(asked), tokenBound(asked)),
        },
      ];
    });
    expect(counted.length).toBeGreaterThan(15);
    expect(counted.filter(({ real, ours }) => ours < real)).toEqual([]);
  });
});
