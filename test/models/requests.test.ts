import { calcPrice } from '@pydantic/genai-prices';
import { AzureOpenAI, OpenAI } from 'openai';
import { z } from 'zod';
import type { Message, ModelRequest } from '../../src/models/model';
import { openaiModel, type OpenAIModelOptions } from '../../src/models/openai';
import { toJsonSchema } from '../../src/models/schema';
import { chunk, events } from '../support/raw-server';
import { after, APIS, ask, raw, scripted, serving } from './support';

const OPENAI = 'https://api.openai.com/v1';
const HI = events(chunk({ content: 'Hi' }, 'stop'));

/** The body that a vendor would get. The client's fetch only takes it down; nothing is sent. */
async function bodyFor(baseURL: string, overrides: Partial<ModelRequest> = {}, options: OpenAIModelOptions = {}) {
  let body: any;
  const fetch = async (_url: unknown, init: any) => ((body = JSON.parse(init.body)), new Response(HI));
  await ask(openaiModel('some-model', { ...options, client: new OpenAI({ baseURL, apiKey: 'k', fetch }) }), overrides);
  return body;
}

const turn = (...calls: [id: string, name: string, written: string][]): Message[] => [
  { role: 'assistant', text: '', calls: calls.map(([id, name, written]) => ({ id, name, arguments: written })) },
  ...calls.map((_, at): Message => ({ role: 'tool', text: `result ${at}` })),
];

const environment = { ...process.env };
beforeEach(() => {
  for (const name of Object.keys(process.env)) if (name.startsWith('OPENAI_')) delete process.env[name];
});
afterAll(() => void Object.assign(process.env, environment));

describe.each(APIS)('transcripts over %s', (api) => {
  test('E5: nothing that a model or tool wrote earlier can poison a request', async () => {
    const server = await scripted(() => 'Fine');
    const model = openaiModel('local', { baseURL: server.url, api });
    const messages: Message[] = [
      { role: 'user', text: 'half \ud83d, and the text \\ud83d' },
      ...turn(['', 'look', '{"at'], ['', 'no such tool!', ''], ['x'.repeat(5_000), '', '[1]']),
      { role: 'assistant', text: ' ', calls: [] },
      ...turn(
        ['call00000', 'look', '{"at":"\\ud83d"}'],
        ['same', 'look', '{"at": 1}'],
        ['same', 'y'.repeat(99), 'null'],
      ),
    ];
    expect(await ask(model, { messages, instructions: '\udc00' })).toMatchObject({ finish: 'complete' });
    const sent = server.requests[0]!.messages;
    expect(sent[0]!.text).toBe('half \ufffd, and the text \\ud83d');
    const calls = sent.flatMap((message) => (message.role === 'assistant' ? message.calls : []));
    expect(calls.map((call) => call.arguments)).toEqual(['{}', '{}', '{}', '{"at":"\ufffd"}', '{"at": 1}', '{}']);
    expect(calls.every(({ id }) => id.length <= 40)).toBe(true);

    await ask(model, { messages: messages.slice(5) });
    await ask(model, { messages: [...messages, { role: 'user', text: 'More' }] });
    expect(server.requests[2]!.messages.slice(0, -1)).toEqual(sent);
    server.assertDone();
  });

  test('opaque fields and unusual ids go back only to their source', async () => {
    const called = { name: 'look', arguments: '{}' };
    const source = await serving(
      api === 'chat'
        ? {
            choices: [
              { message: { reasoning_content: 'PRIVATE', tool_calls: [{ id: 'PRIVATE:0', function: called }] } },
            ],
          }
        : {
            output: [
              { type: 'reasoning', encrypted_content: 'PRIVATE' },
              { type: 'function_call', id: 'fc_PRIVATE', call_id: 'PRIVATE:0', ...called },
            ],
          },
    );
    const messages = JSON.parse(JSON.stringify(after(await ask(openaiModel('first', { baseURL: source.url, api })))));
    await ask(openaiModel('first', { baseURL: `${source.url}/`, api }), { messages });
    expect(JSON.stringify(source.requests[1]!.body)).toMatch(/content":"PRIVATE".*"PRIVATE:0"/);

    await ask(openaiModel('second', { baseURL: source.url, api }), { messages });
    const other = await scripted(() => 'Fine');
    for (const otherApi of APIS) await ask(openaiModel('first', { baseURL: other.url, api: otherApi }), { messages });
    expect(JSON.stringify([source.requests[2], other.requests])).not.toContain('PRIVATE');
    other.assertDone();
  });

  test('a closing call keeps the tools and forbids them', async () => {
    const body = await bodyFor(OPENAI, { toolChoice: 'none' }, { api });
    expect(body).toMatchObject({ tool_choice: 'none', tools: [{ type: 'function' }] });
    expect(Object.keys(await bodyFor(OPENAI, { toolChoice: 'none', tools: [] }, { api })).join()).not.toContain('tool');
  });
});

describe('what each server is sent', () => {
  const output = toJsonSchema(z.object({ total: z.number() }));
  const tool = (input: z.ZodType) => ({ name: 'look', description: 'Look', parameters: toJsonSchema(input) });

  test('OpenAI gets stateless Responses, with params merged in', async () => {
    const params = {
      reasoning: { effort: 'low' },
      text: { verbosity: 'low' },
      include: ['message.output_text.logprobs'],
    };
    expect(await bodyFor(OPENAI, { output }, { params })).toMatchObject({
      store: false,
      stream: true,
      max_output_tokens: 1_000,
      prompt_cache_key: 'key',
      reasoning: { effort: 'low' },
      include: ['message.output_text.logprobs', 'reasoning.encrypted_content'],
      text: {
        verbosity: 'low',
        format: { type: 'json_schema', strict: true, schema: { additionalProperties: false } },
      },
    });
  });

  test('another server gets lean Chat, with the output schema in the system text', async () => {
    const body = await bodyFor('http://localhost:11434/v1', { output });
    expect(Object.keys(body).sort()).toEqual(['max_tokens', 'messages', 'model', 'stream', 'stream_options', 'tools']);
    expect(body.messages[0].content).toContain(JSON.stringify(output));
    expect(body.tools[0].function).not.toHaveProperty('strict');
  });

  test('Azure gets a response format and the new name for the cap', async () => {
    expect(await bodyFor('https://example.openai.azure.com/openai/v1/', { output })).toMatchObject({
      max_completion_tokens: 1_000,
      response_format: { json_schema: { strict: true } },
      messages: [{ content: 'Help.' }, {}],
    });
  });

  test.each([
    [true, z.object({})],
    [true, z.object({ a: z.int(), b: z.email().nullable(), c: z.array(z.object({ d: z.enum(['x']) })) })],
    [true, z.object({ a: z.discriminatedUnion('k', [z.object({ k: z.literal(1) }), z.object({ k: z.literal(2) })]) })],
    [false, z.object({ a: z.string().optional() })],
    [false, z.object({ a: z.string().default('x') })],
    [false, z.object({ a: z.record(z.string(), z.number()) })],
    [false, z.object({ a: z.url() })],
    [false, z.object({ a: z.string().regex(/^(?!x)/) })],
    [false, z.object({ a: z.unknown() })],
    [false, z.looseObject({})],
    [false, z.object({ a: z.unknown().meta({ type: 'object', properties: {} }) })],
  ])('E8: strict is %s for schema %#', async (strict, input) => {
    const [sent] = (await bodyFor(OPENAI, { tools: [tool(input)] })).tools;
    const json = JSON.stringify(sent.parameters);
    expect(sent.strict).toBe(strict);
    expect(json.split('"additionalProperties":false').length).toBe(strict ? json.split('"type":"object"').length : 1);
  });

  test("another model's calls are dressed for servers that demand their own fields", async () => {
    const messages: Message[] = [...turn(['call_abc', 'look', '{}']), { role: 'user', text: 'Go on' }];
    const sent = async (url: string) => (await bodyFor(url, { messages, instructions: '' })).messages;
    expect((await sent('https://api.deepseek.com'))[0].reasoning_content).toBe('');
    expect((await sent('https://generativelanguage.googleapis.com/v1beta/openai'))[0].tool_calls[0]).toHaveProperty(
      'extra_content',
    );
    const mistral = await sent('https://api.mistral.ai/v1');
    expect(mistral[0].tool_calls[0].id).toMatch(/^[a-z\d]{9}$/);
    expect(mistral.map((message: any) => message.role)).toEqual(['assistant', 'tool', 'assistant', 'user']);
  });

  test('a server that wants max_completion_tokens gets it from then on', async () => {
    const error = { message: "Unsupported parameter. Use 'max_completion_tokens' instead." };
    const server = await raw((response, { body }) =>
      body.max_tokens ? response.writeHead(400).end(JSON.stringify({ error })) : response.end(HI),
    );
    const model = openaiModel('my-deployment', { baseURL: server.url });
    for (const _ of [1, 2]) expect(await ask(model)).toMatchObject({ finish: 'complete' });
    expect(server.requests.map(({ body }) => body.max_completion_tokens)).toEqual([undefined, 1_000, 1_000]);
  });

  test("the SDK's Azure client finds its deployment", async () => {
    const server = await serving(HI);
    await ask(openaiModel('mine', { client: new AzureOpenAI({ baseURL: server.url, apiKey: 'k', apiVersion: '1' }) }));
    expect(server.requests[0]!.path).toBe('/v1/deployments/mine/chat/completions?api-version=1');
  });
});

describe('keys', () => {
  test('the environment is read at first use', async () => {
    const model = openaiModel('local');
    const server = await serving(HI);
    Object.assign(process.env, { OPENAI_BASE_URL: server.url, OPENAI_API_KEY: 'from-env\n' });
    await ask(model);
    expect(server.requests[0]).toMatchObject({
      path: '/v1/chat/completions',
      headers: { authorization: 'Bearer from-env' },
    });
  });

  test('nothing from the environment goes to a baseURL given in code', async () => {
    const server = await serving(HI);
    for (const name of ['API_KEY', 'ADMIN_KEY', 'ORG_ID', 'PROJECT_ID']) process.env[`OPENAI_${name}`] = 'from-env';
    process.env.OPENAI_CUSTOM_HEADERS = 'X-Token: from-env\nAuthorization: from-env';
    await ask(openaiModel('local', { baseURL: server.url }));
    await ask(openaiModel('local', { baseURL: server.url, apiKey: 'given' }));
    expect(server.requests.map(({ headers }) => headers.authorization)).toEqual([undefined, 'Bearer given']);
    expect(JSON.stringify(server.requests)).not.toContain('from-env');
  });

  test('a missing key or a bad base URL is a fault with its remedy', async () => {
    const unavailable = (words: string) => ({
      fault: 'unavailable',
      billed: false,
      message: expect.stringContaining(words),
    });
    expect(await ask(openaiModel('gpt-5-mini'))).toMatchObject(unavailable('set OPENAI_API_KEY'));
    process.env.OPENAI_BASE_URL = 'localhost:1';
    expect(await ask(openaiModel('gpt-5-mini'))).toMatchObject(unavailable('OPENAI_BASE_URL must be like'));
  });
});

describe('options', () => {
  test.each([
    [{ baseUrl: 'x' }, /unknown option baseUrl; the options are api, baseURL/],
    [{ baseURL: 'localhost:11434' }, /baseURL: must be like http/],
    [{ api: 'completions' }, /api: .*responses/],
    [{ price: { input: 1 } }, /price.output: must be dollars per million/],
    [{ maxReplyTokens: Infinity }, /maxReplyTokens: must be a whole number/],
    [{ idleTimeout: 'a while' }, /idleTimeout: must be milliseconds or a duration/],
    [{ params: { max_tokens: 1e6 } }, /params.max_tokens cannot be set: use the maxReplyTokens/],
    [{ params: { n: 5 } }, /params.n cannot be set/],
    [{ params: { text: { format: {} } } }, /params.text.format cannot be set/],
    [{ client: {} }, /client: must be/],
    [{ client: new OpenAI({ apiKey: 'k' }), apiKey: 'k' }, /give baseURL and apiKey to the client/],
  ])('bad options %# are refused with the remedy', (options, message) => {
    expect(() => openaiModel('gpt-5-mini', options as any)).toThrow(message);
  });
});

describe('prices', () => {
  const usage = (inputTokens: number) => ({ inputTokens, outputTokens: 700, cachedTokens: 300, cacheWriteTokens: 200 });

  test.each([
    ['gpt-5-mini', OPENAI],
    ['gpt-5.6', OPENAI],
    ['anthropic/claude-sonnet-4.5', 'https://openrouter.ai/api/v1'],
    ['gemini-2.5-pro', 'https://generativelanguage.googleapis.com/v1beta/openai'],
  ])('%s costs what the table says, in every tier', (name, baseURL) => {
    for (const input of [1_000, 200_000, 200_001, 272_000, 272_001]) {
      const counts = { input_tokens: input, output_tokens: 700, cache_read_tokens: 300, cache_write_tokens: 200 };
      const listed = calcPrice(counts, name, { providerApiUrl: baseURL })!.total_price;
      expect(openaiModel(name, { baseURL }).price!(usage(input))).toBeCloseTo(listed, 10);
    }
  });

  test("a gateway charges the maker's price, a faster tier more, and an unknown model has none", () => {
    const standard = openaiModel('gpt-5.6').price!(usage(1_000));
    expect(openaiModel('gpt-5.6', { baseURL: 'http://localhost:4000' }).price!(usage(1_000))).toBe(standard);
    expect(openaiModel('gpt-5.6', { params: { service_tier: 'priority' } }).price!(usage(1_000))).toBeGreaterThan(
      standard,
    );
    expect(openaiModel('home-made')).toMatchObject({
      price: undefined,
      contextWindow: undefined,
      maxReplyTokens: 16_384,
    });
  });

  test("the user's own figures win", () => {
    const model = openaiModel('gpt-5-mini', { price: { input: 2, output: 10, cachedInput: 1 }, contextWindow: 8_000 });
    expect(model.price!(usage(1_000))).toBeCloseTo((700 * 2 + 300 + 7_000) / 1e6, 12);
    expect(model).toMatchObject({ provider: 'openai', contextWindow: 8_000, maxReplyTokens: 2_000 });
  });
});
