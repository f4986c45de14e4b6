import type { Message, Model, ModelReply, ModelRequest } from '../../src/models/model';
import { startModelServer } from '../../src/testing/model-server';
import type { Script } from '../../src/testing/script';
import { startRawServer } from '../support/raw-server';

export const APIS = ['chat', 'responses'] as const;

export const request = (overrides: Partial<ModelRequest> = {}): ModelRequest => ({
  instructions: 'Help.',
  messages: [{ role: 'user', text: 'Hello' }],
  tools: [{ name: 'look', description: 'Look', parameters: { type: 'object', properties: {} } }],
  toolChoice: 'auto',
  maxOutputTokens: 1_000,
  cacheKey: 'key',
  ...overrides,
});

export const ask = (
  model: Model,
  overrides: Partial<ModelRequest> = {},
  signal = new AbortController().signal,
): Promise<any> => model.generate(request(overrides), { signal });

/** The transcript once a reply and a result for each of its calls have joined it. */
export const after = ({ message }: ModelReply, before: readonly Message[] = request().messages): Message[] => [
  ...before,
  message,
  ...message.calls.map((): Message => ({ role: 'tool', text: 'done' })),
];

const open: { close(): Promise<void> }[] = [];
afterAll(() => Promise.all(open.map((server) => server.close())));

export async function closing<Server extends { close(): Promise<void> }>(starting: Promise<Server>) {
  open.push(await starting);
  return starting;
}

export const scripted = (script: Script) => closing(startModelServer(script));
export const raw = (respond: Parameters<typeof startRawServer>[0]) => closing(startRawServer(respond));
export const serving = (body: string | object, status = 200, headers = {}) =>
  raw((response) => response.writeHead(status, headers).end(typeof body === 'string' ? body : JSON.stringify(body)));
