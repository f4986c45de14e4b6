import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { trace } from '@opentelemetry/api';
import { NodeSDK } from '@opentelemetry/sdk-node';
import { z } from 'zod';
import { agentTool, defineAgent, defineTool } from '../../src';
import { connect } from '../../src/client';
import { flushTelemetry } from '../../src/telemetry/telemetry';
import { call, fault, scriptedModel, testRunner } from '../../src/testing';
import { afterFile, pendingOf, scratchFolder, startApp, textOf } from '../support/harness';
import { outline, startReceiver } from './receiver';

let receiver: Awaited<ReturnType<typeof startReceiver>>;
const inSpan = (name: string, work: () => any) =>
  trace.getTracer('test').startActiveSpan(name, (span) => Promise.resolve(work()).finally(() => span.end()));

beforeAll(async () => {
  receiver = await startReceiver();
  Object.assign(process.env, receiver.env);
  const sdk = new NodeSDK({ autoDetectResources: false });
  sdk.start();
  afterFile(() => sdk.shutdown().finally(receiver.close));
});

const traceOf = (runId: string, { spans } = receiver) => {
  const { traceId } = spans.find((span) => span.attributes['gen_ai.conversation.id'] === runId);
  return spans.filter((span) => span.traceId === traceId);
};

function shop(model) {
  const lookup = defineTool({
    description: 'Look up',
    input: z.object({ customer: z.string() }),
    effect: 'read',
    run: () => inSpan('SELECT orders', () => 'Private result'),
  });
  const refund = defineTool({
    description: 'Refund',
    input: z.object({ account: z.string().meta({ sensitive: true }) }),
    effect: 'write',
    needsApproval: true,
    run: () => 'Private receipt',
  });
  const clerk = agentTool('clerk', { description: 'Refunds' });
  return {
    lead: defineAgent({ model, instructions: 'Private rules.', tools: { lookup, clerk } }),
    clerk: defineAgent({ model, instructions: 'Private rules.', tools: { refund } }),
  };
}

test('one trace, with nothing repeated, through replay, continue-as-new, a sub-agent and a change of worker', async () => {
  await using app = await startApp({
    agents: shop,
    script: [
      call('lookup', { customer: 'Private ana@example.com' }),
      fault(429, { retryAfterMs: 1 }),
      call('clerk', { task: 'Private task' }),
      call('refund', { account: 'ACCOUNT-9' }),
      'Private answer.',
      'Private answer.',
    ],
    temporal: { maxCachedWorkflows: 0 },
    eventsPerExecution: 12,
  });
  const run = await inSpan('POST /tickets', () => app.start('Private goal'));
  const [request] = await pendingOf(run);
  expect(request.input).toEqual({ account: 'ACCOUNT-9' });
  await app.startWorker();
  await run.approve(request.requestId, { by: 'on-call@example.com' });
  const { usage } = await run.result();
  await app.stopWorker();
  await flushTelemetry();

  const spans = traceOf(run.id);
  expect(outline(spans)).toEqual([
    'POST /tickets',
    '  invoke_agent lead',
    ...Array(4).fill('    chat gpt-5-mini'),
    '    execute_tool lookup',
    '      SELECT orders',
    '    invoke_agent clerk',
    ...Array(2).fill('      chat gpt-5-mini'),
    '      execute_tool refund',
    '    wait_for_person',
  ]);
  expect(spans).toHaveLength(13);
  expect(JSON.stringify(spans)).not.toMatch(/Private|ACCOUNT|example\.com/);

  const lead = spans.find((span) => span.name === 'invoke_agent lead');
  expect(lead.attributes).toMatchObject({
    'gen_ai.operation.name': 'invoke_agent',
    'gen_ai.usage.input_tokens': usage.inputTokens,
    'loopwright.outcome': 'ok_after_retry',
  });
  const chats = spans.filter((span) => span.name.startsWith('chat'));
  for (const chat of chats) {
    expect(BigInt(chat.startTimeUnixNano)).toBeGreaterThanOrEqual(BigInt(lead.startTimeUnixNano));
    expect(BigInt(chat.endTimeUnixNano)).toBeLessThanOrEqual(BigInt(lead.endTimeUnixNano));
  }
  expect(chats.flatMap((chat) => chat.attributes['error.type'] ?? [])).toEqual(['transient']);

  const lines = app.logs.filter((line) => line.message === 'model_replied');
  expect(lines.map(({ agent, step }) => `${agent} ${step}`).join()).toBe('lead 1,lead 2,clerk 1,clerk 2,lead 5');
  expect(lines[0]).toMatchObject({ runId: run.id, trace_id: lead.traceId, decision: 'call_tools', reason: 'lookup' });
  expect(JSON.stringify(app.logs)).not.toMatch(/ACCOUNT|example\.com/);
});

test("Temporal's summaries and details, and the log of a model that throws, are masked", async () => {
  const input = z.object({ taxId: z.string().meta({ sensitive: true }) });
  let thrown = 0;
  const throwOnce = (model) => ({
    ...model,
    generate: (...args) => (thrown++ ? model.generate(...args) : Promise.reject(new Error('Cannot send TAX-77'))),
  });
  await using app = await startApp({
    agents: (model) => ({ ...shop(model), lead: { ...shop(throwOnce(model)).lead, input, onWaiting() {} } }),
    script: [
      call('lookup', { customer: 'ana@example.com TAX-77' }),
      call('clerk', { task: 'Refund TAX-77' }),
      call('refund', { account: 'ACCOUNT-9' }),
    ],
  });
  const run = await app.start({ taxId: 'TAX-77' });
  await pendingOf(run);
  const { currentDetails } = await app.client.temporal.workflow
    .getHandle(run.id)
    .query<any>('__temporal_workflow_metadata');
  const summaries = textOf((await app.history(run.id)).events!.map((event) => event.userMetadata));
  expect(currentDetails).toContain('refund {"account":"[masked]"}');
  expect(currentDetails).toContain('lookup {"customer":"[email] [masked]"}');
  expect(summaries).toContain('Refund [masked]');
  expect(JSON.stringify(app.logs)).toContain('Cannot send [masked]');
  expect(currentDetails + summaries + JSON.stringify(app.logs)).not.toMatch(/TAX-77|ACCOUNT|example\.com/);
});

test('metrics add up to the results, and invented names make no new series', async () => {
  const script = [
    call('made_up_1'),
    call('made_up_2'),
    call('refund', { account: 'A-1' }),
    'Done.',
    fault(500),
    'Yes.',
  ];
  const runner = testRunner({ teller: shop(scriptedModel(script)).clerk });
  const first = await runner.run('teller', 'Go', { decide: () => ({ decision: 'approve' }) });
  const second = await runner.run('teller', 'Go');
  await runner.run('nobody' as never, 'Go' as never);
  await flushTelemetry();

  const series = (name: string, label = '', agent = 'teller') =>
    Object.fromEntries(
      receiver.metrics
        .get(name)!
        .filter(({ attributes }) => attributes['gen_ai.agent.name'] === agent)
        .map((point) => [point.attributes[label] ?? 'all', point.asDouble ?? Number(point.count)]),
    );
  const sum = (field: string) => first.usage[field] + second.usage[field];
  expect(series('loopwright.runs', 'loopwright.outcome')).toEqual({ ok_first_pass: 1, ok_after_retry: 1 });
  expect(series('loopwright.runs', 'loopwright.reason', '_OTHER')).toEqual({ unknown_agent: 1 });
  expect(series('loopwright.steps')).toEqual({ all: sum('steps') });
  expect(series('loopwright.tool.calls', 'gen_ai.tool.name')).toEqual({ _OTHER: 2, refund: 1 });
  expect(series('loopwright.tool.duration', 'gen_ai.tool.name')).toEqual({ refund: 1 });
  expect(series('gen_ai.client.operation.duration', 'error.type')).toEqual({ all: 5, transient: 1 });
  expect(series('loopwright.tokens', 'gen_ai.token.type')).toEqual({
    input: sum('inputTokens'),
    output: sum('outputTokens'),
  });
  expect(series('loopwright.cost').all).toBeCloseTo(sum('usd'), 9);
  expect(series('loopwright.asks', 'loopwright.request.kind')).toEqual({ tool: 1 });
  expect(series('loopwright.wait.duration', 'loopwright.decision')).toEqual({ approved: 1 });
});

test("a run's span covers days of waiting", async () => {
  const { id } = await testRunner(shop(scriptedModel([call('refund', { account: 'A-1' })]))).run('clerk', 'Go');
  await flushTelemetry();
  const days = (name: string) => {
    const span = traceOf(id).find((at) => at.name === name);
    return Math.round((span.endTimeUnixNano - span.startTimeUnixNano) / 86_400e9);
  };
  expect([days('invoke_agent clerk'), days('wait_for_person')]).toEqual([7, 7]);
});

test('`loopwright worker`, set up as the docs say, samples whole runs and exports them before it exits', async () => {
  const own = await startReceiver();
  afterFile(own.close);
  const folder = scratchFolder();
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  writeFileSync(
    join(folder, 'telemetry.cjs'),
    /```js\n([^]*?)```/.exec(readFileSync('docs/telemetry.md', 'utf8'))![1]!,
  );
  writeFileSync(
    join(folder, 'agents.cjs'),
    `const { defineAgent } = require(${JSON.stringify(resolve('dist'))});
     const { scriptedModel } = require(${JSON.stringify(resolve('dist/testing'))});
     exports.agents = { greeter: defineAgent({ model: scriptedModel(() => 'Hello.'), instructions: 'Greet.' }) };`,
  );
  const taskQueue = randomUUID();
  const worker = spawn(process.execPath, [resolve('dist/cli/main.js'), 'worker', 'agents.cjs'], {
    cwd: folder,
    stdio: ['ignore', 'pipe', 'ignore'],
    env: {
      ...process.env,
      ...own.env,
      NODE_OPTIONS: '--require ./telemetry.cjs',
      OTEL_TRACES_SAMPLER: 'parentbased_traceidratio',
      OTEL_TRACES_SAMPLER_ARG: '0.5',
      LOOPWRIGHT_TASK_QUEUE: taskQueue,
      LOOPWRIGHT_STORE: join(folder, 'store'),
      LOOPWRIGHT_LOG_LEVEL: 'info',
    },
  });
  afterFile(() => worker.kill('SIGKILL'));
  const output = worker.stdout.toArray();
  const client = await connect({ taskQueue });
  afterFile(() => client.close());
  const RUNS = 24;
  await Promise.all(Array.from({ length: RUNS }, async () => (await client.start('greeter', 'Hi')).result()));
  worker.kill('SIGTERM');
  await once(worker, 'exit');

  const traces = [...new Set(own.spans.map((span) => span.traceId))];
  expect(traces.length).toBeGreaterThan(0);
  expect(traces.length).toBeLessThan(RUNS);
  for (const id of traces) {
    const spans = own.spans.filter((span) => span.traceId === id);
    expect(outline(spans)).toEqual(['start_run greeter', '  invoke_agent greeter', '    chat scripted']);
  }
  expect(own.metrics.get('loopwright.runs')![0].asDouble).toBe(RUNS);
  const lines = (await output).join('').match(/^\{.*"runId".*\}$/gm)!;
  expect(lines.map((line) => JSON.parse(line).msg).sort()).toEqual(
    ['model_replied', 'run_ended'].flatMap((message) => Array(RUNS).fill(message)),
  );
});
