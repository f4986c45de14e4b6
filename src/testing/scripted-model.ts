import { fault, sortProviderError } from '../models/errors';
import type { GenerateOptions, Model, ModelFault, ModelReply, TokenUsage } from '../models/model';
import type { ModelPrice } from '../models/options';
import { cost } from '../models/prices';
import type { Script, ScriptRequest } from './script';
import { HTTP_ERRORS, pause, pieces, ScriptPlayer, type Played } from './script-player';

export interface ScriptedModel extends Model {
  readonly requests: readonly ScriptRequest[];
  /** Throws if turns are left over, or if the model was asked for more than the script has. */
  assertDone(): void;
}

export interface ScriptedModelOptions {
  name?: string;
  /** Defaults to $1 in and $4 out per million tokens, so that `usd` budgets work. `null` leaves it unknown. */
  price?: ModelPrice | null;
  contextWindow?: number;
  maxReplyTokens?: number;
}

/** A model that plays a script, in process. */
export function scriptedModel(script: Script, options: ScriptedModelOptions = {}): ScriptedModel {
  const {
    name = 'scripted',
    price = { input: 1, output: 4 },
    contextWindow,
    maxReplyTokens = 16_384,
    ...rest
  } = options;
  const [unknown] = Object.keys(rest);
  if (unknown)
    throw new Error(`scriptedModel has no option ${unknown}; use name, price, contextWindow or maxReplyTokens`);
  const player = new ScriptPlayer(script);
  return {
    name,
    provider: 'scripted',
    contextWindow,
    maxReplyTokens,
    price: price ? (tokens: TokenUsage) => cost(price, tokens) : undefined,
    requests: player.requests,
    assertDone: () => player.assertDone(),
    async generate(incoming, generateOptions) {
      const { signal } = generateOptions;
      if (signal.aborted) return fault('aborted', 'the call was aborted', false);
      const request = player.receive({ ...incoming, messages: [...incoming.messages], body: { ...incoming } });
      try {
        return await perform(await player.play(request), generateOptions);
      } catch (error) {
        if (!signal.aborted) throw error;
        request.aborted = true;
        return fault('aborted', 'the call was aborted', true);
      }
    },
  };
}

async function perform(turn: Played, { signal, onText }: GenerateOptions): Promise<ModelReply | ModelFault> {
  await pause(turn.delayMs, signal);
  signal.throwIfAborted();
  if (turn.kind === 'fault') {
    const error = HTTP_ERRORS[turn.name];
    // A stall is reported at once, as it would be after the idle timeout.
    if (!error) return fault('transient', `the reply broke off (${turn.name})`, true);
    if (turn.message) return fault('invalid', turn.message, false);
    const headers = new Headers(turn.retryAfterMs === undefined ? {} : { 'retry-after-ms': String(turn.retryAfterMs) });
    return sortProviderError({ error, status: error.status, headers });
  }
  for (const piece of pieces(turn.text, turn)) {
    await pause(turn.chunkDelayMs, signal);
    onText?.(piece);
  }
  const calls = turn.calls.map((call) => ({ ...call, arguments: call.arguments.trim() || '{}' }));
  const usage = turn.usage?.inputTokens ? turn.usage : undefined;
  return { kind: 'reply', message: { role: 'assistant', text: turn.text, calls }, finish: turn.finish, usage };
}
