export { startModelServer } from './model-server';
export type { AttemptFault, ScriptedDecision, Stub, TestRunOptions } from './options';
export { ScenarioError, type TestResult, type TestRunner, testRunner, type TestRunnerOptions } from './run';
export type { CallMade } from './run-tree';
export { answer, aside, call, fault, reply, type Script, type ScriptRequest, type Turn } from './script';
export { type ScriptedModel, scriptedModel } from './scripted-model';
