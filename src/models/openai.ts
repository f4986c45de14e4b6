import { chatProtocol } from './chat';
import { findEndpoint } from './endpoint';
import { withoutSecrets } from './errors';
import { exchange, type Line } from './exchange';
import type { GenerateOptions, Model, ModelFault, ModelReply, ModelRequest, TokenUsage } from './model';
import { checkOptions, type OpenAIModelOptions } from './options';
import { cost, findListing } from './prices';
import { responsesProtocol } from './responses';
import { createClient } from './sdk-client';

export type { ModelPrice, OpenAIModelOptions } from './options';

const MAX_REPLY_TOKENS = 16_384;

/** A model on OpenAI, or on any server that speaks its protocol. Nothing is loaded or read until it is used. */
export function openaiModel(name: string, options: OpenAIModelOptions = {}): Model {
  const checked = checkOptions(name, options);
  const { price, idleTimeout } = checked;
  const endpoint = once(() => findEndpoint(name, checked));
  const protocol = once(() => (endpoint().api === 'chat' ? chatProtocol : responsesProtocol)(endpoint()));
  const client = once(() => checked.client ?? createClient(endpoint(), checked.apiKey));
  const listing = once(() => findListing(endpoint()));
  const contextWindow = () => checked.contextWindow ?? listing().contextWindow;
  const ownPrice = price && ((tokens: TokenUsage) => cost(price, tokens));
  return {
    name,
    get provider() {
      return endpoint().provider;
    },
    get contextWindow() {
      return contextWindow();
    },
    get maxReplyTokens() {
      return checked.maxReplyTokens ?? Math.min(MAX_REPLY_TOKENS, Math.ceil((contextWindow() ?? Infinity) / 4));
    },
    get price() {
      return ownPrice ?? listing().price;
    },
    async generate(request, generateOptions) {
      const made = client();
      if (!('post' in made)) return made;
      return generate(
        { client: made, endpoint: endpoint(), protocol: protocol(), idleTimeout },
        request,
        generateOptions,
      );
    },
  };
}

async function generate(line: Line, request: ModelRequest, options: GenerateOptions): Promise<ModelReply | ModelFault> {
  let result = await exchange(line, request, options);
  // Not a retry: the server has said, at no charge, how it wants the request spelled.
  if (result.kind === 'fault' && result.fault === 'invalid' && line.protocol.adapt?.(result)) {
    result = await exchange(line, request, options);
  }
  return result.kind === 'fault' ? { ...result, message: withoutSecrets(result.message, line.client.apiKey) } : result;
}

function once<Value>(make: () => Value): () => Value {
  let value: Value | undefined;
  return () => (value ??= make());
}
