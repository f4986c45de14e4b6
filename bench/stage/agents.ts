// Loopwright's agents. Every budget is in force, and far above what any workload spends.
import { agentTool, defineAgent, defineTool, openaiModel, type RunResult } from 'loopwright';
import { z } from 'zod';
import type { Settings } from './host';
import { DESCRIPTIONS, instructions, MODEL } from './job';
import { tools } from './tools';

export function agentsFor({ modelUrl, promptBytes, spareTools = 0 }: Settings) {
  const order = z.object({ job: z.string() });
  const read = (description: string) =>
    defineTool({
      description,
      input: order.extend({ record: z.number(), bytes: z.number() }),
      effect: 'read',
      run: tools.read_record,
    });
  const write = (name: 'close_order' | 'refund_order', needsApproval: boolean) =>
    defineTool({ description: DESCRIPTIONS[name], input: order, effect: 'write', needsApproval, run: tools[name] });
  const spare = Array.from({ length: spareTools }, (_, n) => [`read_archive_${n}`, read(`Read archive ${n}`)] as const);
  const usual = {
    model: openaiModel(MODEL, { api: 'responses', baseURL: modelUrl, apiKey: 'scripted' }),
    instructions: instructions(promptBytes),
    budget: { steps: 100_000, toolCalls: 100_000, tokens: 1e10, usd: 10_000, time: '2h' },
  };
  return {
    clerk: defineAgent({
      ...usual,
      tools: {
        read_record: read(DESCRIPTIONS.read_record),
        close_order: write('close_order', false),
        refund_order: write('refund_order', true),
        ...Object.fromEntries(spare),
      },
    }),
    lead: defineAgent({ ...usual, tools: { delegate: agentTool('clerk', { description: 'Settle one order' }) } }),
  };
}

export function outputOf(result: RunResult): unknown {
  if (result.status === 'ok') return result.output;
  const detail = result.status === 'failed' ? result.message : result.nextStep;
  throw new Error(`${result.status} (${result.reason}): ${detail}\n${result.trace.slice(-5).join('\n')}`);
}
