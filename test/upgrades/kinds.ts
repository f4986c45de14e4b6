// Every kind of run that is saved as a fixture. Add to the list; a kind that has been released never changes.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { agentTool, critic, defineAgent, defineTool, type Model, ToolError } from 'loopwright';
import type { LoopwrightClient, RunHandle } from 'loopwright/client';
import { aside, call, fault, reply, type Script } from 'loopwright/testing';

export interface Kind {
  script: Script;
  /** Its status, or its reason where it has one. The recording fails if the run ends otherwise. */
  ends: string;
  /** Words that its events must hold, as proof that the run did what its name says. */
  shows?: string;
  options?: (model: Model) => object;
  eventsPerExecution?: number;
  /** The worker takes the first activity and falls silent. */
  losesWorker?: true;
  /** It follows up on a run that plays the start of the script. */
  follows?: true;
  drive?: (run: RunHandle, client: LoopwrightClient) => Promise<unknown>;
}

export function agentsFor(id: string, { options }: Kind, model: Model, outputs: string[] = []) {
  const tools = toolsWith(outputs);
  const common = { model, instructions: 'Handle the order.', tools };
  const delegate = agentTool('helper', { description: 'Delegate' });
  return {
    [id]: defineAgent({ ...common, tools: { ...tools, delegate }, ...options?.(model) }),
    helper: defineAgent(common),
  };
}

function toolsWith(outputs: string[]) {
  const tool = (effect: 'read' | 'write', run: (order: number) => unknown, options = {}) =>
    defineTool({
      description: 'Work on an order',
      input: z.object({ order: z.number() }),
      effect,
      run: async ({ order }) => outputs[outputs.push(String(await run(order))) - 1],
      ...options,
    });
  const broken = () => Promise.reject(new Error('The connection was reset'));
  const [charged, polled] = [new Set<number>(), { times: 0 }];
  return {
    look: tool('read', (order) => `Order ${order} is open.`),
    history: tool('read', (order) => `Order ${order}: ${'packed, sent, returned; '.repeat(order)}`),
    slow: tool('read', (order) => sleep(2200, `Order ${order} was found at last.`)),
    track: tool('read', () => (++polled.times < 3 ? 'On its way.' : 'Delivered.'), { pollEvery: 50 }),
    pay: tool('write', (order) => `Paid ${order}.`),
    refund: tool('write', (order) => `Refunded ${order}.`, { needsApproval: true }),
    charge: tool('write', (order) => (charged.has(order) ? `Charged ${order}.` : charged.add(order) && broken()), {
      idempotent: true,
    }),
    decline: tool('write', () => Promise.reject(new ToolError('Declined.'))),
    mail: tool('write', broken),
    ship: tool('write', broken, { reconcile: () => 'done' }),
    pack: tool('write', (order) => sleep(4000, `Packed ${order}.`)),
  };
}

const on = (tool: string, order = 1) => call(tool, { order });
const by = 'on-call';
const delegate = (task: string) => call('delegate', { task });
const NEVER = reply('Never sent.', { delayMs: Infinity });

export async function requestOf(run: RunHandle): Promise<string> {
  const stopped = await run.result({ untilWaiting: true });
  if (stopped.status !== 'waiting') throw new Error(`${run.id} ended without asking`);
  return stopped.pending[0].requestId;
}
const approve =
  (approval = {}) =>
  async (run: RunHandle) =>
    run.approve(await requestOf(run), { by, ...approval });

async function untilStep(run: RunHandle, step: number) {
  while ((await run.status()).usage.steps < step) await sleep(25);
}

/** Answers by how far the conversation has come, so that a run can be taken up again at any step. */
const CARRIED_TURNS = [[on('look'), on('history', 30)], on('pay'), on('refund'), on('pay'), on('pay', 2), 'Done.'];
export const carriedScript: Script = ({ messages }) =>
  CARRIED_TURNS[messages.filter(({ role }) => role === 'assistant').length];

const carried: Kind = {
  script: carriedScript,
  ends: 'ok',
  eventsPerExecution: 8,
  // The tests take its states up again years later.
  options: () => ({ budget: { time: Infinity }, approvalTimeout: Infinity }),
  drive: approve(),
};

const PLAN = { goal: 'Pay', steps: ['Pay the order'], done_when: 'It is paid' };
/** Unlike a result, the model's own words cannot be masked. */
const MUSING = 'I had better look at the next order too. '.repeat(40);
const SUMMARY = JSON.stringify({ what_was_done: ['Looked at the orders'], next_steps: ['Answer'] });

export const KINDS: Record<string, Kind> = {
  'reads-and-writes': {
    script: [
      [on('look'), on('history', 30), on('history', 400)],
      on('look'),
      on('pay'),
      on('pay'),
      call('read_artifact', { id: 'a3', offset: 9000 }),
      'Done.',
    ],
    ends: 'ok',
    shows: 'duplicate',
  },
  'slow-read': { script: [on('slow'), 'Done.'], ends: 'ok' },
  'approved-with-an-edit': {
    script: [on('refund'), 'Done.'],
    ends: 'ok',
    shows: 'Refunded 2',
    drive: approve({ input: { order: 2 } }),
  },
  'rejected-by-signal': {
    script: [on('refund'), 'Done.'],
    ends: 'rejected',
    drive: async (run, { temporal }) =>
      temporal.workflow.getHandle(run.id).signal('reject', { requestId: await requestOf(run), by, reason: 'No.' }),
  },
  expired: { script: [on('refund')], ends: 'approval_expired', options: () => ({ approvalTimeout: 100 }) },
  'parked-and-carried-on': {
    script: [on('pay'), 'Done.'],
    ends: 'ok',
    options: () => ({ budget: { steps: 1 }, onIncomplete: 'wait' }),
    drive: approve({ budget: { steps: 3 }, message: 'Carry on.' }),
  },
  'retries-and-fallback': {
    script: [fault(500), fault(429, { retryAfterMs: 50 }), fault('reset'), on('charge'), 'Done.'],
    ends: 'ok',
    shows: '"fallback"',
    options: (model) => ({ fallback: model }),
  },
  'worker-lost': { script: () => 'Done.', ends: 'ok', shows: 'stopped responding', losesWorker: true },
  'failed-write': { script: [on('decline'), 'Done.'], ends: 'tool_failed' },
  'unknown-write': { script: [on('mail')], ends: 'effect_unknown' },
  'unknown-write-resolved': {
    script: [on('mail'), 'Done.'],
    ends: 'ok',
    options: () => ({ onIncomplete: 'wait' }),
    drive: approve({ resolve: 'done' }),
  },
  reconciled: { script: [on('ship'), 'Done.'], ends: 'ok' },
  'no-progress': {
    script: () => on('look'),
    ends: 'no_progress',
    shows: 'model_escalated',
    options: (model) => ({ escalateTo: model }),
  },
  verify: {
    script: ['Wrong.', 'Right.'],
    ends: 'ok',
    shows: 'sent_back',
    options: () => ({ verify: (answer: string) => answer === 'Right.' || 'Try again.' }),
  },
  critic: {
    script: ['Wrong.', aside('{"pass":false,"reason":"No."}'), 'Right.', aside('{"pass":true}')],
    ends: 'ok',
    shows: 'sent_back',
    options: () => ({ verify: critic() }),
  },
  plan: {
    script: [
      call('set_plan', PLAN),
      [on('pay'), call('update_plan', { step: 1, status: 'done' })],
      'Done.',
      aside('{"pass":true}'),
    ],
    ends: 'ok',
    shows: 'plan_changed',
    options: () => ({ plan: true }),
  },
  poll: { script: [on('track'), on('track'), on('track'), 'Done.'], ends: 'ok', shows: 'Delivered' },
  summary: {
    script: [
      on('pay'),
      ...[1, 2, 3].map((order) => reply(on('look', order), { text: MUSING })),
      'Done.',
      aside(SUMMARY),
    ],
    ends: 'ok',
    shows: '"purpose":"summary"',
    options: () => ({ compaction: { threshold: 600, keepSteps: 1 } }),
  },
  messages: {
    script: [on('refund'), 'Done.'],
    ends: 'ok',
    shows: 'message_received',
    async drive(run, { temporal }) {
      await requestOf(run);
      await run.send({ text: 'Be quick.', by, id: 'first' });
      await temporal.workflow.getHandle(run.id).signal('message', { text: 'And polite.' });
      await approve()(run);
    },
  },
  'on-waiting': {
    script: [on('refund'), 'Done.'],
    ends: 'ok',
    options: () => ({ onWaiting: () => {} }),
    drive: (run) => requestOf(run).then(() => sleep(1000, run).then(approve())),
  },
  'sub-agents': {
    script({ messages: [goal, ...rest] }) {
      if (rest.length > 0) return 'Done.';
      if (goal.text.includes('Refund')) return on('refund');
      return goal.text.includes('Pay') ? on('pay') : [delegate('Pay it'), delegate('Refund it')];
    },
    ends: 'ok',
    shows: 'Refunded 1',
    drive: approve(),
  },
  'continue-as-new': carried,
  encrypted: carried,
  'follow-up': {
    script: [on('pay'), 'Paid.', on('pay'), 'Paid before.'],
    ends: 'ok',
    shows: 'duplicate',
    follows: true,
  },
  'cancelled-in-a-write': {
    script: [on('pack')],
    ends: 'cancelled',
    shows: 'Packed 1',
    drive: (run) =>
      untilStep(run, 1)
        .then(() => sleep(1000))
        .then(() => run.cancel()),
  },
  'cancelled-sub-agent': {
    script: [delegate('Refund it'), on('refund')],
    ends: 'cancelled',
    drive: (run) => requestOf(run).then(() => run.cancel()),
  },
  failed: { script: [on('pay'), fault('refusal')], ends: 'model_refused' },
  'in-flight-asking-the-model': {
    script: [on('pay'), NEVER],
    ends: 'running',
    drive: (run) => untilStep(run, 1).then(() => sleep(1000)),
  },
  'in-flight-writing': { script: [on('pack'), NEVER], ends: 'running', drive: (run) => untilStep(run, 1) },
  'in-flight-waiting': { script: [on('refund')], ends: 'waiting', drive: requestOf },
  'in-flight-sub-agent': { script: [delegate('Refund it'), on('refund')], ends: 'waiting', drive: requestOf },
};
