import { z } from 'zod';
import { defineAgent, defineTool } from '../../src';
import { type Script, scriptedModel, testRunner } from '../../src/testing';

const tool =
  (effect: 'read' | 'write') =>
  (run: (input: any, call: any) => unknown = () => 'ok', options = {}) => {
    const spy = jest.fn(run);
    return Object.defineProperty(
      defineTool({ description: 'A tool', input: z.looseObject({}), effect, run: spy, ...options }),
      'runs',
      {
        get: () => spy.mock.calls,
      },
    ) as ReturnType<typeof defineTool> & { runs: any[][] };
  };

/** Tools that take any arguments. `runs` lists their real executions. */
export const read = tool('read');
export const write = tool('write');

export const agentWith =
  (tools: object, options = {}) =>
  (model: any) => ({
    agent: defineAgent({ model, instructions: 'Help.', tools: tools as any, ...options }),
  });

/** Runs one agent in process, for the rules that need no server. */
export async function runInProcess(script: Script, tools: object, agentOptions = {}, runOptions = {}, goal = 'Go') {
  const model = scriptedModel(script);
  const result: any = await testRunner(agentWith(tools, agentOptions)(model)).run('agent', goal, runOptions);
  return { result, requests: model.requests };
}

/** The tool results in a request, in order. */
export const resultsIn = (request: any): string[] =>
  request.messages.filter(({ role }: any) => role === 'tool').map(({ text }: any) => text);
export const textIn = (request: any): string => request.messages.map(({ text }: any) => text).join('\n');
