import type { Settings } from './stage/host';

export interface Entry {
  label: string;
  adapter: 'loopwright' | 'in-process' | 'empty' | 'openai-agents' | 'ai-sdk';
  settings?: Partial<Settings>;
}

export const CONTESTANTS = {
  loopwright: { label: 'Loopwright', adapter: 'loopwright' },
  'loopwright-eager': { label: 'Loopwright eager', adapter: 'loopwright', settings: { eager: true } },
  'oa-default': { label: 'OA default', adapter: 'openai-agents' },
  'oa-safe': { label: 'OA safe', adapter: 'openai-agents', settings: { eager: true, local: 'reads' } },
  'oa-best': { label: 'OA best', adapter: 'openai-agents', settings: { eager: true, local: 'reads and model' } },
  'ai-default': { label: 'AI default', adapter: 'ai-sdk' },
  'ai-best': { label: 'AI best', adapter: 'ai-sdk', settings: { eager: true, local: 'reads' } },
  empty: { label: 'Empty workflow', adapter: 'empty' },
  'in-process': { label: 'The loop alone', adapter: 'in-process' },
} satisfies Record<string, Entry>;

export type Name = keyof typeof CONTESTANTS;

export const OURS: Name[] = ['loopwright', 'loopwright-eager'];
export const PEERS: Name[] = ['oa-default', 'oa-safe', 'oa-best', 'ai-default', 'ai-best'];
export const DEFAULT_AND_BEST: Name[] = ['loopwright', 'oa-default', 'oa-best', 'ai-default', 'ai-best'];

export const LEGEND = [
  'Loopwright runs with its guards on and its default folder store, driven through `connect()`. ' +
    'Loopwright eager is driven by the client that shares its worker’s connection, which starts runs eagerly.',
  'OA is `@temporalio/openai-agents` and AI is `@temporalio/ai-sdk`. Safe and best add eager start, and run reads as ' +
    'local activities. OA best does the same with model calls, so a crash repeats finished calls. ' +
    'On long runs AI best moves large payloads out of history into local files.',
  'Each contestant is one process that holds its worker and the client that drives it, so CPU (all threads) and ' +
    'memory include the client for all. All call one scripted model over HTTP through their own SDK, on the Responses ' +
    'API; Loopwright streams replies and the peers do not. Every run’s answer, model calls and tool effects are checked.',
];
