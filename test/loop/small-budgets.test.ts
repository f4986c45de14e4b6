// Against a mock such as a user writes in five minutes: it reports fixed usage, ignores the reply cap and
// `tool_choice`, and picks its turn by counting messages.
import { z } from 'zod';
import { openaiModel } from '../../src';
import { testRunner } from '../../src/testing';
import { chunk, events, startRawServer } from '../support/raw-server';
import { agentWith, read, write } from '../support/tools';

const toolCall = (name: string, input: object) => ({
  tool_calls: [{ index: 0, id: 'call_1', type: 'function', function: { name, arguments: JSON.stringify(input) } }],
});

async function run(turn: (results: number, told: boolean) => object, [input, output]: number[], budget: object) {
  const server = await startRawServer((response, { body: { messages } }) => {
    const results = messages.filter(({ role }) => role === 'tool').length;
    const told = JSON.stringify(messages).includes('no step after this one');
    const usage = { prompt_tokens: input, completion_tokens: output };
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.end(events(chunk(turn(results, told), 'stop'), { choices: [], usage }, '[DONE]'));
  });
  const order = { input: z.object({ orderId: z.string() }) };
  const tools = { look: read(({ orderId }) => `Order ${orderId} is paid`, order), ship: write(() => 'Shipped', order) };
  const model = openaiModel('gpt-5-mini', { baseURL: server.url });
  const result: any = await testRunner(agentWith(tools, { budget })(model)).run('agent', 'Ship order 42');
  await server.close();
  return { result, requests: server.requests.length };
}

test.each([{ tokens: 2000 }, { inputTokens: 1500 }, { outputTokens: 500 }, { usd: 0.001 }])(
  'a model that heeds the last-call notice can look, act and answer within %j',
  async (budget) => {
    const job = [toolCall('look', { orderId: '42' }), toolCall('ship', { orderId: '42' }), { content: 'Shipped.' }];
    const { result } = await run((results, told) => job[told ? 2 : results], [220, 20], budget);
    expect(result).toMatchObject({ status: 'ok', effects: [{ tool: 'ship', outcome: 'done' }] });
  },
);

test.each([
  ['tokens', 2700, [500, 500]],
  ['tokens', 1700, [500, 500]],
  ['tokens', 5000, [1000, 200]],
  ['tokens', 2000, [300, 50]],
  ['outputTokens', 120, [100, 50]],
  ['usd', 0.003, [1000, 500]],
])('%s of %d holds when every reply reports %j, whatever its cap', async (limit, amount, usage) => {
  const { result } = await run((results) => toolCall('look', { orderId: `${results}` }), usage, { [limit]: amount });
  const spent = limit === 'tokens' ? result.usage.inputTokens + result.usage.outputTokens : result.usage[limit];
  expect(result).toMatchObject({ reason: 'budget', limit });
  expect(spent).toBeLessThanOrEqual(amount);
  expect(spent).toBeGreaterThan(amount / 2);
});

test('a closing call that is answered with another tool call runs nothing, and the trace gives the account', async () => {
  const { result, requests } = await run(() => toolCall('look', { orderId: '42' }), [10, 5], {});
  expect(result).toMatchObject({
    reason: 'no_progress',
    bestGuess: expect.stringContaining('is paid'),
    usage: { toolCalls: 1, steps: requests },
  });
});
