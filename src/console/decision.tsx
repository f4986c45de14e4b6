// The controls under a request: edit, approve, reject, answer, add budget, resolve.
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Approval, LimitName, PendingRequest, Rejection, RunStatus } from '../contract';
import type { Decided } from '../server/schemas';
import { post, runPath } from './api';
import { amountOf, LIMIT_LABELS } from './format';
import { useAction, useRight } from './hooks';
import { Problem } from './parts';
import { escapeUnseen } from './text';

interface Props {
  runId: string;
  request: PendingRequest;
  limits: RunStatus['limits'];
  onDecided(receipt: Decided, edit: unknown): void;
}

type Sent = Partial<Approval & Rejection>;
type Mode = 'deciding' | 'editing' | 'rejecting';

export function DecisionForm({ runId, request, limits, onDecided }: Props) {
  const [mode, setMode] = useState<Mode>('deciding');
  const action = useAction();
  const form = useRef<HTMLFormElement>(null);
  const hasMoved = useRef(false);
  const lacksBudgetRight = !useRight('budget') && request.limit !== undefined;
  const isTool = request.kind === 'tool';
  useEffect(() => {
    // Never Approve: a second Enter must not decide anything.
    if (hasMoved.current) form.current?.querySelector<HTMLElement>('textarea, [type=button]')?.focus();
    hasMoved.current = true;
  }, [mode]);

  async function send(fields: FormData) {
    const [verb, body]: [string, Sent] =
      mode === 'rejecting'
        ? ['reject', { reason: filled(fields, 'reason') }]
        : ['approve', approvalIn(fields, request)];
    onDecided(await post<Decided>(runPath(runId, `/${verb}`), { requestId: request.requestId, ...body }), body.input);
  }
  const toMode = (to: Mode, label: string) => (
    <button key={to} type="button" onClick={() => setMode(to)}>
      {label}
    </button>
  );
  const reject = isTool ? 'Reject' : 'End the run';
  const labels = { deciding: isTool ? 'Approve' : 'Carry on', editing: 'Approve as edited', rejecting: reject };
  return (
    <form
      ref={form}
      aria-busy={action.busy}
      onKeyDown={({ key }) => key === 'Escape' && setMode('deciding')}
      onSubmit={(event) => {
        event.preventDefault();
        void action.run(() => send(new FormData(event.currentTarget)));
      }}
    >
      {mode === 'editing' && <Editor input={request.input} />}
      {mode === 'rejecting' && isTool && (
        <label>
          Reason, for the model (optional)
          <textarea name="reason" rows={2} />
        </label>
      )}
      {mode === 'rejecting' && !isTool && <p>The run will end as incomplete.</p>}
      {mode === 'deciding' && !isTool && <CarryOnFields request={request} limits={limits} />}
      <Problem message={action.error} />
      <footer>
        <button
          key={mode}
          class={mode === 'rejecting' ? 'danger' : 'primary'}
          disabled={mode === 'deciding' && lacksBudgetRight}
        >
          {labels[mode]}
        </button>
        {mode === 'deciding'
          ? [isTool && toMode('editing', 'Edit'), toMode('rejecting', `${reject}…`)]
          : toMode('deciding', 'Back')}
      </footer>
    </form>
  );
}

function Editor({ input }: { input: unknown }) {
  const json = escapeUnseen(JSON.stringify(input, undefined, 2));
  return (
    <label>
      Edited arguments, as JSON
      <textarea
        name="input"
        class="mono"
        rows={Math.min(20, json.split('\n').length + 1)}
        spellcheck={false}
        defaultValue={json}
      />
    </label>
  );
}

function CarryOnFields({ request: { reason, limit, tool }, limits }: Pick<Props, 'request' | 'limits'>) {
  return (
    <>
      {tool !== undefined && (
        <fieldset>
          <legend>Check the system that it writes to. Did the write happen?</legend>
          <label class="choice">
            <input type="radio" name="resolve" value="done" required /> It happened
          </label>
          <label class="choice">
            <input type="radio" name="resolve" value="failed" required /> It did not happen
          </label>
        </fieldset>
      )}
      {limit && <BudgetField name={limit} limit={limits[limit]} />}
      <label>
        {reason === 'needs_input' ? 'Your answer' : 'Message to the model (optional)'}
        <textarea name="message" rows={2} required={reason === 'needs_input'} />
      </label>
    </>
  );
}

function BudgetField({ name, limit }: { name: LimitName; limit?: number }) {
  if (!useRight('budget')) return <p class="notice warn">Carrying on adds budget, which needs the budget right.</p>;
  const label = { time: 'Minutes', usd: 'Dollars' }[name as string] ?? LIMIT_LABELS[name];
  const isFractional = name === 'usd' || name === 'time';
  return (
    <label class="amount">
      {label} to add{limit !== undefined && ` (the run’s limit is ${amountOf(name, limit)})`}
      <input name="amount" type="number" min={isFractional ? 0 : 1} step={isFractional ? 'any' : 1} required />
    </label>
  );
}

const filled = (fields: FormData, name: string): string | undefined =>
  String(fields.get(name) ?? '').trim() || undefined;

function approvalIn(fields: FormData, { limit }: PendingRequest): Sent {
  const amount = Number(filled(fields, 'amount'));
  return {
    input: fields.has('input') ? readEdit(String(fields.get('input'))) : undefined,
    message: filled(fields, 'message'),
    resolve: filled(fields, 'resolve') as Sent['resolve'],
    budget: limit && { [limit]: limit === 'time' ? amount * 60_000 : amount },
  };
}

function readEdit(json: string): unknown {
  let input: unknown;
  try {
    input = JSON.parse(json);
  } catch (error) {
    throw new Error(`Nothing was approved: that is not JSON. ${(error as Error).message}`, { cause: error });
  }
  // The wire reads null as "not edited", which would approve the original.
  if (input === null) throw new Error('Nothing was approved: the arguments cannot be null.');
  return input;
}
