import { temporalProvider } from '@temporalio/ai-sdk/workflow';
import { generateText, jsonSchema, stepCountIs, tool } from 'ai';
import { instructions, MODEL } from '../stage/job';
import { MAX_STEPS, type Request, toolsFor } from './workflow';

export async function agent(request: Request): Promise<string> {
  const tools = toolsFor(request).map(
    ({ name, description, parameters, execute }) =>
      [name, tool({ description, inputSchema: jsonSchema(parameters), execute })] as const,
  );
  const result = await generateText({
    model: temporalProvider.languageModel(MODEL),
    instructions: instructions(request.promptBytes),
    prompt: request.task,
    tools: Object.fromEntries(tools),
    stopWhen: stepCountIs(MAX_STEPS),
  });
  return result.text;
}
