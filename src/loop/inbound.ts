// Reads what outside programs send. Anything unexpected is refused whole: a misread decision must never approve.
import type { Approval, Receipt, RunRequest, UserMessage } from '../contract';
import { isRecord, oneLine } from '../text';
import { portableLimits, readBudget } from './budget';
import { jsonBytes, MAX, nestsTooDeep } from './limits';
import { findRequest } from './requests';
import { type OpenRequest, type RunState, unreadChars } from './state';
import type { EditTask, Verdict } from './tasks';

/** Returns what is wrong with a field, if anything is. */
type Check = (value: unknown) => string | undefined;

const anything: Check = (value) => (nestsTooDeep(value) ? `may nest ${MAX.nesting} deep` : undefined);
const optional =
  (check: Check): Check =>
  (value) =>
    value === undefined || value === null ? undefined : check(value);
const text =
  (max: number): Check =>
  (value) =>
    typeof value === 'string' && value.trim() && value.length <= max
      ? undefined
      : `must be text of 1 to ${max} characters`;
const oneOf =
  (...choices: string[]): Check =>
  (value) =>
    choices.includes(value as string) ? undefined : `must be "${choices.join('" or "')}"`;
const name = text(MAX.nameChars);
const words = text(MAX.messageChars);
const blankable = (check: Check): Check => optional((value) => (value === '' ? undefined : check(value)));

function problemWith(value: unknown, fields: Record<string, Check>): string | undefined {
  const known = () => Object.keys(fields).join(', ');
  if (!isRecord(value)) return `Send one JSON object with the fields ${known()}.`;
  const unknown = Object.keys(value).find((field) => !Object.hasOwn(fields, field) && value[field] !== undefined);
  if (unknown !== undefined) return `"${oneLine(unknown, 40)}" is not a field here. The fields are ${known()}.`;
  for (const [field, check] of Object.entries(fields)) {
    const problem = check(value[field]);
    if (problem) return `${field} ${problem}.`;
  }
  const budget = readBudget(value.budget ?? {});
  return typeof budget === 'string' ? `${budget}.` : undefined;
}

export function problemWithRequest(request: unknown): string | undefined {
  const problem = problemWith(request, {
    agent: name,
    input: (value) => (value === undefined ? 'is required' : anything(value)),
    budget: anything,
    context: anything,
    after: optional(text(1000)),
    onIncomplete: optional(oneOf('return', 'wait')),
    traceparent: optional(name),
  });
  if (problem) return problem;
  const { input, context } = request as RunRequest;
  return jsonBytes([input, context]) > MAX.payloadBytes
    ? `input and context may take ${MAX.payloadBytes} bytes of JSON. Give the agent a tool that reads the rest.`
    : undefined;
}

export const problemWithText = (message: unknown): string | undefined =>
  problemWith(message, { text: words, by: optional(name), id: optional(name) });

export function problemWithMessage(state: RunState, message: unknown): string | undefined {
  const problem = problemWithText(message);
  if (problem) return problem;
  if (state.phase.kind === 'ended') return 'The run has ended. Start a follow-up with `after`.';
  return unreadChars(state) + (message as UserMessage).text.length > MAX.unreadChars
    ? `The run may hold ${MAX.unreadChars} characters of unread messages. Send this one after its next step.`
    : undefined;
}

export type Reading =
  | { refusal: string }
  /** The same decision was made before. */
  | { receipt: Receipt }
  /** With an `edit`, the verdict holds only once the tool's schema has accepted the input. */
  | { verdict: Verdict; edit?: EditTask };

const APPROVAL = {
  requestId: name,
  by: name,
  input: anything,
  message: blankable(words),
  budget: anything,
  resolve: optional(oneOf('done', 'failed')),
};
const REJECTION = { requestId: name, by: name, reason: blankable(words) };

export const problemWithDecision = (decision: 'approved' | 'rejected', sent: unknown): string | undefined =>
  problemWith(sent, decision === 'approved' ? APPROVAL : REJECTION);

/** Changes nothing, so it can serve as an update validator. */
export function readDecision(state: RunState, decision: 'approved' | 'rejected', sent: unknown): Reading {
  const problem = problemWithDecision(decision, sent);
  if (problem) return { refusal: problem };
  if (state.parent) return { refusal: `This is a sub-agent. Decide on its root run, ${state.parent.root}.` };
  // Other SDKs write an absent field as null.
  const given = Object.entries(sent as object).filter(([, value]) => value !== null && value !== undefined);
  const { input, budget, ...rest } = Object.fromEntries(given) as Approval;

  const open = findRequest(state, rest.requestId);
  if (!open) return readLateDecision(state, decision, sent as Approval);
  const mismatch = decision === 'approved' && mismatchWith(open, { ...rest, input, budget });
  if (mismatch) return { refusal: mismatch };

  const added = budget && readBudget(budget);
  const verdict = { ...rest, decision, budget: typeof added === 'object' ? portableLimits(added) : undefined };
  const { agent, tool = '' } = open.request;
  return input === undefined ? { verdict } : { verdict, edit: { agent, key: open.key, head: open.head, tool, input } };
}

export function readLateDecision(
  { decided }: Pick<RunState, 'decided'>,
  decision: 'approved' | 'rejected',
  { requestId, input, budget, message, resolve }: Approval,
): Exclude<Reading, { verdict: Verdict }> {
  const earlier = decided.find((record) => record.requestId === requestId);
  if (!earlier)
    return { refusal: `No request "${oneLine(requestId, 60)}" is pending. The status query lists those that are.` };
  const plain = [input, budget, message, resolve].every((field) => field === undefined || field === null);
  if (earlier.decision === decision && plain) return { receipt: { ...earlier, applied: false } };
  return {
    refusal: `Request ${requestId} was already ${earlier.decision}${earlier.by ? ` by ${earlier.by}` : ''} at ${earlier.at}.`,
  };
}

function mismatchWith(
  { request, needsResolve }: OpenRequest,
  { input, message, budget, resolve }: Approval,
): string | undefined {
  if (request.kind === 'tool') {
    if (message || budget || resolve)
      return 'This request is a tool call: approve it with requestId, by and optionally input.';
    return jsonBytes(input ?? null) > MAX.reviewedBytes
      ? `input may take ${MAX.reviewedBytes} bytes of JSON.`
      : undefined;
  }
  if (input !== undefined)
    return 'This request is an incomplete run: approve it with message, budget or resolve, not input.';
  if (needsResolve && !resolve)
    return `Find out whether ${request.tool} happened, then set resolve to "done" or "failed".`;
  if (resolve && !needsResolve) return 'No write is unknown, so there is nothing to resolve.';
  if (request.limit && !budget?.[request.limit])
    return `The ${request.limit} budget is spent: add to it with budget.${request.limit}.`;
  return undefined;
}
