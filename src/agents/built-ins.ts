// The tools that the loop itself answers. They are in every request, so each word costs tokens on every step.
import { z } from 'zod';
import type { JsonSchema } from '../models/model';

export interface BuiltIn {
  kind: 'read' | 'report' | 'plan' | 'repeat';
  description: string;
  input: z.ZodType;
  /** A shorter account of `input` for the model. */
  parameters?: JsonSchema;
}

const line = z.string().max(500);
const string = { type: 'string' } as const;
const strings = { type: 'array', items: string } as const;

export const READ_ARTIFACT = 'read_artifact';

export const builtIns = () =>
  ({
    report_incomplete: {
      kind: 'report',
      description: 'Stop if you cannot finish or need a person.',
      input: z.object({
        bestGuess: z.string().max(16_000).optional(),
        missing: z.union([z.array(z.string()), z.string().transform((item) => [item])]).optional(),
        nextStep: z.string().max(4000).optional(),
      }),
      parameters: { type: 'object', properties: { bestGuess: string, missing: strings, nextStep: string } },
    },
    [READ_ARTIFACT]: {
      kind: 'read',
      description: 'Read a cut or hidden result.',
      input: z.object({ id: z.string(), offset: z.number().int().min(0).optional(), search: line.optional() }),
      parameters: { type: 'object', properties: { id: string, offset: { type: 'integer' }, search: string } },
    },
    repeat_call: {
      kind: 'repeat',
      description: 'Redo a write on purpose.',
      input: z.object({ tool: z.string(), input: z.unknown().default({}) }),
      parameters: { type: 'object', properties: { tool: string, input: { type: 'object' } } },
    },
    set_plan: {
      kind: 'plan',
      description: 'Plan before any other call. Call again to revise.',
      input: z.object({
        goal: line,
        assumptions: z.array(line).max(8).default([]),
        constraints: z.array(line).max(8).default([]),
        steps: z.array(line).min(1).max(8),
        done_when: line,
      }),
    },
    update_plan: {
      kind: 'plan',
      description: 'Close a step (from 1), beside your next call. Close all before you answer.',
      input: z.object({
        step: z.number().int(),
        status: z.enum(['done', 'skipped', 'open']),
        summary: line.optional(),
        artifacts: z.array(z.string().max(20)).max(16).optional(),
      }),
    },
  }) satisfies Record<string, BuiltIn>;
