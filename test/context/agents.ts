import { z } from 'zod';
import { defineAgent, defineTool } from '../../src';
import { call } from '../../src/testing';
import { prose } from './transcript';

export const LIFTED = { steps: Infinity, tokens: Infinity };

export const tool = (effect, run, options = {}) =>
  defineTool({ description: 'A tool', input: z.looseObject({}), effect, run, ...options });

export const page = tool('read', ({ n }) => `Page ${n}. ${prose(5000)} end of ${n}`);

export const agentWith =
  (tools, options = {}) =>
  (model) => ({ agent: defineAgent({ model, instructions: 'Work.', tools, ...options }) });

export const pages = (count) => Array.from({ length: count }, (_, at) => call('page', { n: at + 1 }));

export const steps = (app) => app.server.requests.filter(({ toolChoice }) => toolChoice === 'auto');
export const asides = (app) => app.server.requests.filter(({ toolChoice }) => toolChoice === 'none');
export const textIn = (request) => request.messages.map(({ text }) => text).join('\n');
export const lastText = (request) => request.messages.at(-1).text;
