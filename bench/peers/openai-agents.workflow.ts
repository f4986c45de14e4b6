import { Agent, tool } from '@openai/agents-core';
import { TemporalOpenAIRunner } from '@temporalio/openai-agents/workflow';
import { instructions, MODEL } from '../stage/job';
import { MAX_STEPS, type Request, toolsFor } from './workflow';

export async function agent(request: Request): Promise<string | undefined> {
  const clerk = new Agent({
    name: 'clerk',
    model: MODEL,
    instructions: instructions(request.promptBytes),
    tools: toolsFor(request).map((definition) => tool(definition)),
  });
  const result = await new TemporalOpenAIRunner().run(clerk, request.task, { maxTurns: MAX_STEPS });
  return result.finalOutput;
}
