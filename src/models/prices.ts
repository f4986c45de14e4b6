import type { PriceCalculation, TieredPrices } from '@pydantic/genai-prices';
import type { Endpoint } from './endpoint';
import type { TokenUsage } from './model';
import type { ModelPrice } from './options';

type Rate = number | TieredPrices;
type Rates = { [Kind in keyof ModelPrice]: Rate } & { thousandRequests?: Rate };

/** Some prices change with the date or the hour, so a look-up is kept only this long. */
const FRESH_MS = 60_000;

export interface Listing {
  contextWindow?: number;
  price?: (tokens: TokenUsage) => number;
}

/** What the price table knows of a model. The table loads on the first call. */
export function findListing(endpoint: Endpoint): Listing {
  const found = lookUp(endpoint);
  const contextWindow = found?.model.context_window;
  let rates = found && ratesOf(found);
  if (!rates) return { contextWindow };
  let staleAt = Date.now() + FRESH_MS;
  const first = rates;
  const price = (tokens: TokenUsage) => {
    if (Date.now() > staleAt) {
      const fresh = lookUp(endpoint);
      rates = fresh && ratesOf(fresh);
      staleAt = Date.now() + FRESH_MS;
    }
    return cost(rates ?? first, tokens);
  };
  return { contextWindow, price };
}

export function cost(rates: Rates, tokens: TokenUsage): number {
  const { input, output, cachedInput = input, cacheWrite = input, thousandRequests = 0 } = rates;
  // The size of the input picks the tier for every token of the call.
  const at = (rate: Rate) =>
    typeof rate === 'number'
      ? rate
      : (rate.tiers.findLast(({ start }) => tokens.inputTokens > start)?.price ?? rate.base);
  const plain = Math.max(0, tokens.inputTokens - tokens.cachedTokens - tokens.cacheWriteTokens);
  const millionths =
    plain * at(input) +
    tokens.cachedTokens * at(cachedInput) +
    tokens.cacheWriteTokens * at(cacheWrite) +
    tokens.outputTokens * at(output);
  return millionths / 1e6 + at(thousandRequests) / 1e3;
}

/** A server that the table does not know is taken for a gateway, which charges what the model's maker does. */
function lookUp({ model, baseURL, vendor, params }: Endpoint): PriceCalculation | null {
  const table = require('@pydantic/genai-prices') as typeof import('@pydantic/genai-prices');
  const providerId = vendor === 'openai' ? vendor : table.findProvider({ providerApiUrl: baseURL })?.id;
  const priceContext = typeof params.service_tier === 'string' ? { service_tier: params.service_tier } : undefined;
  return table.calcPrice({}, model, { providerId, priceContext });
}

function ratesOf({ model_price: listed }: PriceCalculation): Rates | null {
  // The table lists a free model with no rates at all.
  if (Object.keys(listed).length === 0) return { input: 0, output: 0 };
  if (listed.input_mtok === undefined || listed.output_mtok === undefined) return null;
  return {
    input: listed.input_mtok,
    output: listed.output_mtok,
    cachedInput: listed.cache_read_mtok,
    cacheWrite: listed.cache_write_mtok,
    thousandRequests: listed.requests_kcount,
  };
}
