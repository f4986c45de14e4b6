import { metrics } from '@opentelemetry/api';
import { SCOPE } from './spans';

const powers = (first: number, factor: number, length: number) => ({
  explicitBucketBoundaries: Array.from({ length }, (_, power) => first * factor ** power),
});

/** The metrics API binds to the SDK that is registered at this moment. */
export function createInstruments() {
  const meter = metrics.getMeter(SCOPE);
  const count = (name: string, unit: string, description: string) => meter.createCounter(name, { unit, description });
  const time = (name: string, description: string, advice = powers(0.01, 2, 14)) =>
    meter.createHistogram(name, { unit: 's', description, advice });
  const upToWeeks = powers(0.5, 4, 12);
  return {
    modelDuration: time('gen_ai.client.operation.duration', 'One request to a model'),
    modelTokens: meter.createHistogram('gen_ai.client.token.usage', {
      unit: '{token}',
      description: 'Tokens of one request, as the provider reported them',
      advice: powers(1, 4, 14),
    }),
    tokens: count('loopwright.tokens', '{token}', 'Tokens charged to budgets'),
    cost: count('loopwright.cost', '{USD}', 'Dollars charged to budgets'),
    steps: count('loopwright.steps', '{step}', 'Steps taken'),
    toolCalls: count('loopwright.tool.calls', '{call}', 'Tool calls, by what became of them'),
    toolDuration: time('loopwright.tool.duration', 'One attempt at a tool call'),
    runs: count('loopwright.runs', '{run}', 'Ended runs, by outcome'),
    runDuration: time('loopwright.run.duration', 'Working time of a run, without its waits', upToWeeks),
    asks: count('loopwright.asks', '{request}', 'Requests put to people'),
    waitDuration: time('loopwright.wait.duration', 'From a request to its decision', upToWeeks),
  };
}

export type Instruments = ReturnType<typeof createInstruments>;
