import { createHash } from 'node:crypto';
import type { CheckedOptions } from './options';

export const OPENAI_URL = 'https://api.openai.com/v1';

/** One model on one server, and what is known of that server's ways. */
export interface Endpoint {
  model: string;
  baseURL: string;
  api: 'responses' | 'chat';
  provider: string;
  /** Names the endpoint on the opaque fields that only it may get back. */
  source: string;
  vendor: 'openai' | 'azure' | 'mistral' | 'gemini' | 'deepseek' | 'other';
  /** Honours `strict`, and a response format beside tools. */
  enforcesSchemas: boolean;
  /** One of OpenAI's own models, perhaps behind a gateway. */
  openaiModel: boolean;
  params: Record<string, unknown>;
}

const VENDORS: [RegExp, Endpoint['vendor']][] = [
  [/(^|\.)api\.openai\.com$/, 'openai'],
  [/\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us)$/, 'azure'],
  [/\.mistral\.ai$/, 'mistral'],
  [/(generativelanguage|aiplatform)\.googleapis\.com$/, 'gemini'],
  [/\.deepseek\.com$/, 'deepseek'],
];

export const environmentUrl = (): string => process.env.OPENAI_BASE_URL?.trim() || OPENAI_URL;

export function findEndpoint(model: string, options: CheckedOptions): Endpoint {
  const baseURL = (options.client?.baseURL ?? options.baseURL ?? environmentUrl()).replace(/\/+$/, '');
  const url = URL.parse(baseURL);
  const vendor = VENDORS.find(([host]) => host.test(url?.hostname ?? ''))?.[1] ?? 'other';
  const api = options.api ?? (vendor === 'openai' ? 'responses' : 'chat');
  const othersModel = /grok|deepseek|llama|mistral|phi-|claude|kimi|qwen/i.test(model);
  const enforcesSchemas = vendor === 'openai' || (vendor === 'azure' && !othersModel);
  return {
    model,
    baseURL,
    api,
    provider: vendor === 'openai' ? 'openai' : url?.host || 'unknown',
    source: createHash('sha256').update(`${baseURL} ${api} ${model}`).digest('base64url').slice(0, 12),
    vendor,
    enforcesSchemas,
    openaiModel: enforcesSchemas || /^(gpt-|o)\d/.test(model),
    params: options.params ?? {},
  };
}
