// The entry of the prebuilt bundle, which holds no workflow but ours.
export { agentRun } from './agent-run';

// Temporal captures and source-maps a stack for every promise in the sandbox, which was the worker's largest cost.
// A run's current details say what it waits for better than a stack could.
Reflect.deleteProperty(Error, 'stackTraceLimit');
