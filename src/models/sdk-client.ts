import { environmentUrl, OPENAI_URL, type Endpoint } from './endpoint';
import { fault } from './errors';
import type { ModelFault } from './model';
import { isServerUrl, type OpenAIClient } from './options';

/** An SDK client for the endpoint, or the reason why there can be none. The SDK loads on the first call. */
export function createClient({ baseURL, vendor }: Endpoint, givenKey: string | undefined): OpenAIClient | ModelFault {
  if (!isServerUrl(baseURL)) {
    return fault('unavailable', `OPENAI_BASE_URL must be like ${OPENAI_URL}, with no password or query`, false);
  }
  // What the environment holds is meant for OpenAI, or for the server that the environment names.
  const trusted =
    baseURL === environmentUrl().replace(/\/+$/, '') || (vendor === 'openai' && baseURL.startsWith('https:'));
  const apiKey = givenKey?.trim() || (trusted && process.env.OPENAI_API_KEY?.trim());
  if (!apiKey && vendor === 'openai') {
    return fault('unavailable', 'no API key: set OPENAI_API_KEY on the worker, or give openaiModel an apiKey', false);
  }
  if (apiKey && /[^ -~]/.test(apiKey)) {
    return fault('unavailable', 'the API key holds a line break or another character that no key has', false);
  }
  const customHeaders = trusted ? [] : (process.env.OPENAI_CUSTOM_HEADERS?.match(/^[^:\n]+(?=:)/gm) ?? []);
  const { OpenAI } = require('openai') as typeof import('openai');
  return new OpenAI({
    baseURL,
    // The SDK insists on a key even where the header is then left out.
    apiKey: apiKey || 'none',
    adminAPIKey: null,
    ...(!trusted && { organization: null, project: null }),
    defaultHeaders: {
      ...Object.fromEntries(customHeaders.map((name) => [name.trim(), null])),
      ...((!trusted || !apiKey) && { authorization: apiKey ? `Bearer ${apiKey}` : null }),
    },
    fetch: leanFetch(),
  });
}

const MAX_ERROR_BYTES = 256 * 1024;

/**
 * As much of `fetch` as the SDK uses. Web streams are most of the CPU cost of a model call, so the body stays a
 * Node stream. It goes through the global dispatcher, as `fetch` does, so proxy settings hold.
 */
function leanFetch(): typeof fetch {
  const { request } = require('undici') as typeof import('undici');
  return async (url, init = {}) => {
    const { statusCode, headers, body } = await request(String(url), {
      method: 'POST',
      headers: Object.fromEntries(init.headers as Headers),
      body: init.body as Buffer,
      signal: init.signal,
      headersTimeout: 0,
      bodyTimeout: 0,
    }).catch((error: NodeJS.ErrnoException) => {
      // Keeps the code in sight: the SDK drops the cause of anything that mentions a timeout.
      throw new Error(error.code?.replace('UND_ERR_CONNECT_TIMEOUT', 'EHOSTUNREACH') ?? error.message);
    });
    const ok = statusCode < 300;
    const pairs = ok ? [] : Object.entries(headers).map(([name, value]): [string, string] => [name, String(value)]);
    const response = { ok, status: statusCode, url, headers: new Headers(pairs), body, text: () => errorText(body) };
    return response as unknown as Response;
  };
}

/** The SDK keeps only a body's `error` field, and many servers put their words elsewhere. */
async function errorText(body: AsyncIterable<Buffer>): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    chunks.push(chunk);
    if ((size += chunk.length) > MAX_ERROR_BYTES) break;
  }
  const text = Buffer.concat(chunks).toString();
  try {
    const [first] = [JSON.parse(text)].flat();
    return JSON.stringify({ error: first.error ?? first });
  } catch {
    return text;
  }
}
