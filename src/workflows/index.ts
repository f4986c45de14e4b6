// For workflows of one's own. Re-export `agentRun` from them to have their worker run agents too.
export { agentRun } from './agent-run';
export { type ChildAgents, proxyAgents } from './proxy-agents';
export type * from '../contract';
