// The routes that change something: starting, deciding, messaging and cancelling.
import { hash } from 'node:crypto';
import { z } from '@hono/zod-openapi';
import type { Context } from 'hono';
import type { LoopwrightClient } from '../client';
import { type KnownAgents, refuseUnfit } from './agents';
import { demand, type Guarded } from './guards';
import { Refusal } from './refusals';
import type { AddRoute } from './route';
import * as schemas from './schemas';

const QUEUED: [string, z.ZodType] = ['No worker is up. The run takes it when one is back.', schemas.queued];
const DECIDED: [string, z.ZodType] = [
  'Decided. If applied is false, the same decision was made before.',
  schemas.receipt,
];

const sent = (c: Context, reply: object): Response => c.json(reply, 'queued' in reply ? 202 : 200);

export function addStart(add: AddRoute, client: LoopwrightClient, agents?: KnownAgents): void {
  add(
    {
      at: 'POST /runs',
      name: 'start',
      summary: 'Start a run',
      right: 'start',
      headers: {
        'idempotency-key': z.string().min(1).max(255).optional().describe('Sending it again gives the same run.'),
      },
      body: schemas.start,
      gives: { 202: ['The run has been started, now or before.', z.object({ id: z.string() })] },
    },
    async (c, { body: { agent, input, ...options } }) => {
      if (options.budget !== undefined) demand(c, 'budget', 'Setting a budget');
      // A follow-up is told all that the earlier run saw, and reusing an id tells whether a request was guessed right.
      if (options.after !== undefined) demand(c, 'read', 'Following up with after');
      if (options.id !== undefined) demand(c, 'read', 'Choosing an id, in place of an Idempotency-Key,');
      const id = idFor(c, options.id);
      if (agents) await refuseUnfit(agents, agent, { input, context: options.context });
      // A malformed trace header must not stop a run.
      const traceparent = c.req.header('traceparent')?.match(/^[\da-f-]{55}$/)?.[0];
      const run = await client.start(agent, input, { ...options, id, traceparent });
      return c.json({ id: run.id }, 202);
    },
  );
}

/** Keys are the caller's own: two callers who send the same one get two runs. */
function idFor(c: Context<Guarded>, chosen?: string): string | undefined {
  const key = c.req.header('idempotency-key');
  if (key === undefined) return chosen;
  if (chosen !== undefined)
    throw new Refusal('invalid_input', 'Send an id or an Idempotency-Key, not both: an id is a key too.');
  return `run-${hash('sha256', JSON.stringify([c.get('caller').name, key])).slice(0, 32)}`;
}

export function addDecisions(add: AddRoute): void {
  add(
    {
      at: 'POST /runs/{id}/approve',
      name: 'approve',
      summary: 'Approve a tool call, or carry on an incomplete run',
      right: 'approve',
      body: schemas.approval,
      gives: { 200: DECIDED, 202: QUEUED },
    },
    async (c, { run, body: { requestId, ...approval } }) => {
      if (approval.budget !== undefined) demand(c, 'budget', 'Adding budget');
      return sent(c, await run.approve(requestId, { ...approval, by: c.get('caller').name }));
    },
  );
  add(
    {
      at: 'POST /runs/{id}/reject',
      name: 'reject',
      summary: 'Reject a tool call, or end an incomplete run',
      right: 'approve',
      body: schemas.rejection,
      gives: { 200: DECIDED, 202: QUEUED },
    },
    async (c, { run, body: { requestId, reason } }) =>
      sent(c, await run.reject(requestId, { reason, by: c.get('caller').name })),
  );
}

export function addInterruptions(add: AddRoute): void {
  add(
    {
      at: 'POST /runs/{id}/messages',
      name: 'send',
      summary: 'Send a message, which the model sees at its next step',
      right: 'approve',
      body: schemas.message,
      gives: {
        200: ['If applied is false, this id was sent before.', z.object({ applied: z.boolean() })],
        202: QUEUED,
      },
    },
    async (c, { run, body }) => sent(c, await run.send({ ...body, by: c.get('caller').name })),
  );
  add(
    {
      at: 'POST /runs/{id}/cancel',
      name: 'cancel',
      summary: 'Cancel a run',
      right: 'approve',
      gives: { 202: ['It stops once writes in flight have settled.', z.object({})] },
    },
    async (c, { run }) => {
      await run.cancel();
      return c.json({}, 202);
    },
  );
}
