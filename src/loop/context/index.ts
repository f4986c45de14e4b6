export { presentResult, readArtifact } from './artifacts';
export { compact } from './compact';
export { append, emptyContext, hiddenThrough, measure, render, totalTokens } from './context';
export { roughTokens } from './size';
export { applySummary, SUMMARY_REPLY_TOKENS, summaryRequest } from './summary';
export { DEFAULT_COMPACTION } from './types';
export type { CompactionOptions, Context, Entry, Policy, ResultEntry } from './types';
