import { randomBytes } from 'node:crypto';
import { countTokens as exact } from 'gpt-tokenizer/encoding/o200k_base';
import type { Message } from '../../src/models/model';
import { openaiModel } from '../../src/models/openai';
import { countText, countTokens, tokenBound } from '../../src/models/tokens';
import { APIS, ask, request, scripted } from './support';

const TEXTS = {
  prose: 'The quick brown fox jumps over the lazy dog. '.repeat(50),
  json: JSON.stringify(Array.from({ length: 80 }, (_, id) => ({ id, path: `a\\b\n${id}` }))),
  japanese: '吾輩は猫である。名前はまだ無い。'.repeat(50),
  emoji: `x${'🧑‍🔬🫠'.repeat(200)}`,
  spaces: ' '.repeat(3_000),
};

test.each(Object.entries(TEXTS))(
  'the estimate for %s is at least o200k, and at least a quarter of its length',
  (_, text) => {
    const floor = Math.max(exact(text), text.length / 4);
    expect(countText(text)).toBeGreaterThanOrEqual(floor);
    expect(countText(text)).toBeLessThan(floor * 1.6);
    expect(tokenBound(request({ instructions: text }))).toBeGreaterThan(Buffer.byteLength(text));
  },
);

test('special tokens, lone surrogates and a megabyte without a break are just text', () => {
  expect(countText('<|endoftext|>\ud83d')).toBeGreaterThan(3);
  expect(countText('a'.repeat(1_000_000))).toBeGreaterThanOrEqual(250_000);
});

test.each(APIS)('the estimate covers a server that charges for the whole %s body', async (api) => {
  const messages = Array.from({ length: 200 }, (): Message[] => [
    { role: 'assistant', text: '', calls: [{ id: '', name: 'look', arguments: '{"a":"b"}' }] },
    { role: 'tool', text: '' },
  ]).flat();
  const server = await scripted(['Hi']);
  await ask(openaiModel('local', { baseURL: server.url, api }), { messages });
  expect(countTokens(request({ messages }))).toBeGreaterThan(JSON.stringify(server.requests[0]!.body).length / 4);
});

test('reasoning that is carried back in is counted', () => {
  const messages: Message[] = [
    { role: 'assistant', text: 'Hi', calls: [], opaque: { source: 's', data: 'x' }, hiddenTokens: 9_000 },
  ];
  for (const measure of [tokenBound, countTokens]) expect(measure(request({ messages }))).toBeGreaterThan(9_000);
});

test('encrypted reasoning is not counted as if it were text', () => {
  const data = [{ type: 'reasoning', encrypted_content: randomBytes(3_000).toString('base64') }];
  const messages: Message[] = [
    { role: 'assistant', text: '', calls: [], opaque: { source: 's', data }, hiddenTokens: 400 },
  ];
  expect(countTokens(request({ messages })) - countTokens(request({ messages: [] }))).toBeLessThan(1_100);
});
