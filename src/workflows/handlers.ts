// The run's signals, updates and queries. One handler serves the signal and the update of each name.
import {
  ApplicationFailure,
  CancellationScope,
  condition,
  defineQuery,
  defineSignal,
  defineUpdate,
  setHandler,
} from '@temporalio/workflow';
import type { Approval, Receipt, UserMessage } from '../contract';
import { tick } from '../loop/clock';
import { handOver } from '../loop/follow-up';
import { problemWithMessage, readDecision } from '../loop/inbound';
import { emit } from '../loop/journal';
import { receiveDecision, receiveMessage } from '../loop/people';
import type { RunState } from '../loop/state';
import { statusOf } from '../loop/views';
import { maskText } from '../mask';
import { checkEdit } from './activities';

type Reply<T> = T | { refusal: string };

export function setHandlers(state: RunState, changed: () => void): void {
  /** Decisions keep their order of arrival while an edit is being checked. */
  const line = { taken: 0, served: 0 };
  async function decideInTurn(decision: 'approved' | 'rejected', sent: unknown): Promise<Reply<Receipt>> {
    // Judged on arrival, so that one sent early cannot come true while it waits.
    const reading = readDecision(state, decision, sent);
    if ('refusal' in reading) return reading;
    const turn = line.taken++;
    if (turn > line.served) await condition(() => turn === line.served);
    try {
      return await receiveDecision(state, decision, sent as Approval, { checkEdit, now: Date.now });
    } finally {
      line.served += 1;
    }
  }

  function serve<T extends object>(
    name: string,
    validate: (sent: unknown) => string | undefined,
    handle: (sent: unknown) => Promise<Reply<T>>,
  ) {
    const run = (sent: unknown) => CancellationScope.nonCancellable(() => handle(sent)).finally(changed);
    const refuse = (reason: string) => ApplicationFailure.nonRetryable(reason, 'Refused');
    setHandler(defineSignal<[unknown]>(name), async (sent) => {
      const reply = await run(sent);
      if ('refusal' in reply) emit(state, { type: 'signal_refused', reason: `${name}: ${maskText(reply.refusal)}` });
      changed();
    });
    setHandler(
      defineUpdate<T, [unknown]>(name),
      async (sent) => {
        const reply = await run(sent);
        if ('refusal' in reply) throw refuse(reply.refusal);
        return reply;
      },
      {
        validator(sent) {
          const problem = validate(sent);
          if (problem) throw refuse(problem);
        },
      },
    );
  }

  for (const [name, decision] of [
    ['approve', 'approved'],
    ['reject', 'rejected'],
  ] as const) {
    const validate = (sent: unknown) => {
      const reading = readDecision(state, decision, sent);
      return 'refusal' in reading ? reading.refusal : undefined;
    };
    serve(name, validate, (sent) => decideInTurn(decision, sent));
  }
  serve<{ applied: boolean }>(
    'message',
    (sent) => problemWithMessage(state, sent),
    async (sent) => {
      tick(state, Date.now());
      const refusal = problemWithMessage(state, sent);
      return refusal ? { refusal } : { applied: receiveMessage(state, sent as UserMessage) };
    },
  );
  setHandler(defineQuery('status'), () => statusOf(state));
  setHandler(defineQuery('handover'), () => handOver(state));
}
