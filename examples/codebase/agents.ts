import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineAgent, type Model, openaiModel } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { script } from './script';
import { codebaseTools, testView } from './tools';
import { Workspace } from './workspace';

export const TASK = 'Add rate limiting to the auth middleware: 100 requests a minute.';
export const CONSENT = 'Yes, write one. Add no dependency.';
export const SCRATCH = join('.loopwright', 'codebase');

export const codebaseAgent = (model: Model, scratch: string) =>
  defineAgent({
    model,
    instructions: readFileSync(join(__dirname, 'instructions.md'), 'utf8'),
    tools: codebaseTools(scratch),
    plan: true,
    onIncomplete: 'wait',
    budget: { steps: 40, retries: 2 },
    // Far below the defaults, so that a run this short shows masking and summaries.
    compaction: { threshold: 1000, keepSteps: 1 },
    verify: async (_, { runId, signal }) => {
      const run = await new Workspace(scratch, runId).test(signal);
      return run.passed || testView(run);
    },
  });

const { OPENAI_API_KEY, OPENAI_BASE_URL, OPENAI_MODEL } = process.env;
export const live = Boolean(OPENAI_API_KEY || OPENAI_BASE_URL);

export const agents = {
  codebase: codebaseAgent(live ? openaiModel(OPENAI_MODEL || 'gpt-5-mini') : scriptedModel(script), SCRATCH),
};
