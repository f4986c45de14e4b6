import ms from 'ms';
import { z } from 'zod';
import { isRecord } from '../text';

/** Dollars per million tokens. Cache reads and writes cost the same as `input` unless given. */
export interface ModelPrice {
  input: number;
  output: number;
  cachedInput?: number;
  cacheWrite?: number;
}

/** The part of the `openai` SDK's client that is used, so that any copy of versions 6 and 7 fits. */
export interface OpenAIClient {
  baseURL: string;
  apiKey?: string | null;
  post(path: string, options: object): { asResponse(): Promise<{ body: unknown }> };
}

export interface OpenAIModelOptions {
  /** Defaults to `responses` for OpenAI itself and `chat` for any other base URL. */
  api?: 'responses' | 'chat';
  /** Defaults to `OPENAI_BASE_URL`, then OpenAI. */
  baseURL?: string;
  /** Defaults to `OPENAI_API_KEY`, which is never sent to another server named by `baseURL`. */
  apiKey?: string;
  /** Your own SDK client, in place of `baseURL` and `apiKey`. Its retries are not used. */
  client?: OpenAIClient;
  /** Defaults to the published price, where one is known. */
  price?: ModelPrice;
  /** In tokens. Defaults to the published size, where one is known. */
  contextWindow?: number;
  /** The cap on one reply, reasoning included. Defaults to 16,384, or a quarter of a smaller context window. */
  maxReplyTokens?: number;
  /** How long the server may stay silent. Defaults to 4 minutes while the model thinks and 1 while it writes. */
  idleTimeout?: number | string;
  /** More fields for the request body, such as `temperature` or `reasoning`. */
  params?: Record<string, unknown>;
}

export type CheckedOptions = Omit<OpenAIModelOptions, 'idleTimeout'> & { idleTimeout?: number };

const RESERVED_PARAMS: [RegExp, string][] = [
  [/^(max_(completion_|output_|new_)?tokens|(n|num)_predict)$/, 'use the maxReplyTokens option'],
  [/^(n|best_of)$/, 'a step has one reply'],
  [/^models?$/, "use the model's name, or the agent's fallback"],
  [/^(tools|tool_choice|functions|function_call)$/, "use the agent's tools"],
  [/^response_format$/, "use the agent's output"],
  [/^(instructions|prompt)$/, "use the agent's instructions"],
  [/^(messages|input|previous_response_id|conversation|store|truncation)$/, 'Loopwright keeps the transcript'],
  [/^(stream|stream_options|background|prompt_cache_key)$/, 'Loopwright sets it'],
];

export function checkOptions(name: string, options: OpenAIModelOptions): CheckedOptions {
  if (typeof name !== 'string' || name.trim() === '') {
    throw new Error("openaiModel needs a model's name, as in openaiModel('gpt-5-mini')");
  }
  const schema = optionsSchema();
  const parsed = schema.safeParse(options);
  const problems = parsed.success
    ? conflicts(parsed.data)
    : parsed.error.issues.map((issue) => `${issue.path.join('.') || 'options'}: ${issue.message}`);
  if (!parsed.success || problems.length > 0) throw new Error(`openaiModel('${name}'): ${problems.join('; ')}`);
  return parsed.data;
}

export function isServerUrl(text: string): boolean {
  const url = URL.parse(text);
  return url !== null && /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.search && !url.hash;
}

function optionsSchema() {
  const dollars = z.number('must be dollars per million tokens').nonnegative();
  const tokens = z.int('must be a whole number of tokens').positive();
  const duration = "must be milliseconds or a duration such as '90s', up to 24 days";
  return only({
    api: z.enum(['responses', 'chat']).optional(),
    baseURL: z
      .string()
      .refine(isServerUrl, 'must be like http://localhost:11434/v1, with no password or query')
      .optional(),
    apiKey: z.string().optional(),
    client: z
      .custom<OpenAIClient>((client) => isRecord(client) && typeof client.post === 'function', 'must be a new OpenAI()')
      .optional(),
    price: only({
      input: dollars,
      output: dollars,
      cachedInput: dollars.optional(),
      cacheWrite: dollars.optional(),
    }).optional(),
    contextWindow: tokens.optional(),
    maxReplyTokens: tokens.optional(),
    idleTimeout: z
      .union([z.number(), z.string().min(1, duration)], duration)
      .transform((value) => (typeof value === 'string' ? ms(value as ms.StringValue) : value))
      .pipe(z.number(duration).positive(duration).max(ms('24d'), duration))
      .optional(),
    params: z.record(z.string(), z.json('must be JSON').optional()).optional(),
  });
}

const only = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? `unknown option ${issue.keys.join(', ')}; the options are ${Object.keys(shape).join(', ')}`
        : undefined,
  });

function conflicts({ client, baseURL, apiKey, params = {} }: CheckedOptions): string[] {
  const problems = Object.keys(params).flatMap((key) =>
    RESERVED_PARAMS.filter(([pattern]) => pattern.test(key)).map(([, why]) => `params.${key} cannot be set: ${why}`),
  );
  if (isRecord(params.text) && 'format' in params.text) {
    problems.push("params.text.format cannot be set: use the agent's output");
  }
  if (client && (baseURL || apiKey)) problems.push('with client, give baseURL and apiKey to the client instead');
  return problems;
}
