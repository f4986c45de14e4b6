import { used } from '../loop/budget';
import type { LimitName } from '../contract';
import type { TestResult } from '../testing/run';
import { clip } from '../text';
import { matches } from './match';
import type { Case } from './schema';

type Expected = Case['expect'];
type Run = TestResult<unknown>;

const show = (value: unknown): string => clip(JSON.stringify(value) ?? 'none', 400);
const miss = (what: string, expected: string, got: string): string[] => [`${what}: expected ${expected}, got ${got}`];

/** Each way in which a run fell short of its case. */
export const missesOf = (expected: Expected, run: Run): string[] =>
  [ending, output, calls, neverCalls, effects, spend].flatMap((judge) => judge(expected, run));

function ending({ status, reason }: Expected, run: Run): string[] {
  if (run.status === status && (!reason || ('reason' in run && run.reason === reason))) return [];
  const why = run.status === 'failed' ? run.message : run.status === 'incomplete' ? run.missing.join(' ') : '';
  const got = run.status === 'ok' ? 'ok' : `${run.status} (${run.reason}) ${clip(why, 400)}`;
  return miss('status', reason ? `${status} (${reason})` : status, got.trim());
}

function output(expected: Expected, run: Run): string[] {
  const got = run.status === 'ok' ? run.output : undefined;
  return expected.output === undefined || matches(expected.output, got)
    ? []
    : miss('output', show(expected.output), show(got));
}

function calls({ calls: wanted = [] }: Expected, run: Run): string[] {
  const found = run.calls.reduce((count, made) => count + Number(matches(wanted[count], made)), 0);
  const missing = wanted[found];
  if (!missing) return [];
  const made = run.calls.map((call) =>
    call.tool === missing.tool ? `${call.tool} ${show(call.input)} (${call.decision})` : call.tool,
  );
  const after = found > 0 ? ` after ${wanted[found - 1]?.tool}` : '';
  return miss('calls', show(missing) + after, clip(made.join(', '), 600) || 'none');
}

const neverCalls = ({ neverCalls: banned = [] }: Expected, run: Run): string[] =>
  banned.filter((tool) => run.calls.some((call) => call.tool === tool)).map((tool) => `neverCalls: ${tool} was called`);

function effects({ effects: wanted }: Expected, run: Run): string[] {
  if (!wanted || (wanted.length === run.totals.effects && matches(wanted, run.effects))) return [];
  return miss('effects', show(wanted), show(run.effects.map(({ tool, input, outcome }) => ({ tool, input, outcome }))));
}

const spend = ({ max = {} }: Expected, run: Run): string[] =>
  Object.entries(max).flatMap(([name, most = Infinity]) => {
    const amount = name === 'asks' ? run.totals.asks : used(run.usage, name as LimitName);
    return amount > most ? miss(`max.${name}`, `at most ${most}`, String(Number(amount.toPrecision(9)))) : [];
  });
