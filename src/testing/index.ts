export { startModelServer } from './model-server';
export { type ScriptedDecision, type TestResult, type TestRunner, testRunner, type TestRunOptions } from './run';
export { answer, aside, call, fault, reply, type Script, type ScriptRequest, type Turn } from './script';
export { type ScriptedModel, scriptedModel } from './scripted-model';
