// Runs, requests and figures, as people read them.
import type { AgentStats, PendingOnRun, RunSummary } from '../client';
import type { Effect, LimitName, PendingRequest, Plan, RunStatus } from '../contract';
import { describeAmount, LIMIT_NAMES, used } from '../loop/budget';
import { clip } from '../text';
import { compact, counted, describeUsage, dollars, duration, tokensOf } from './amounts';
import { commandLine } from './connection';
import { type Cell, table } from './table';
import { asJson, asLine, asText, paint, toneOf } from './terminal';

const toned = (text: string): Cell => ({ text, tone: toneOf(text) });
const ago = (time: string): string =>
  `${duration(Math.max(1000, Date.now() - Date.parse(time))).replace(/\.\ds/, 's')} ago`;
const indented = (text: string): string => text.replace(/^(?=.)/gm, '  ');
const section = (title: string, body: string | undefined): string =>
  body ? `${paint('bold', title)}\n${indented(body)}` : '';
const paragraphs = (...parts: (string | undefined)[]): string => parts.filter(Boolean).join('\n\n');
const fields = (values: Record<string, Cell>): string =>
  table(
    undefined,
    Object.entries(values).flatMap(([name, value]): Cell[][] => (value ? [[{ text: name, tone: 'dim' }, value]] : [])),
  );

export const runsTable = (runs: RunSummary[]): string =>
  table(
    ['RUN', 'AGENT', 'STATUS', 'STARTED', 'STEPS', 'TOKENS', 'COST', 'REASON'],
    runs.map(({ id, agent, status, startedAt, usage, reason }) => [
      id,
      agent,
      toned(status),
      ago(startedAt),
      usage?.steps,
      usage && compact(tokensOf(usage)),
      usage && dollars(usage.usd),
      reason ?? '',
    ]),
  );

export const pendingTable = (requests: PendingOnRun[]): string =>
  table(
    ['RUN', 'REQUEST', 'AGENT', 'ASKED', 'FOR'],
    requests.map(({ runId, requestId, agent, since, summary }) => [runId, requestId, agent, ago(since), summary]),
  );

const percent = (share: number | undefined) =>
  share === undefined ? undefined : `${Number((share * 100).toFixed(1))}%`;

/** A block for each agent: the figures are too many for one row. */
export const statsReport = (stats: AgentStats[]): string =>
  paragraphs(
    ...stats.map(({ agent, byStatus, rates, latencyMs, reasons, ...sum }) => {
      const listed = (counts: Record<string, number>) =>
        Object.entries(counts)
          .flatMap(([name, count]) => (count > 0 ? `${count} ${name}` : []))
          .join(', ');
      const figures = fields({
        Runs: `${sum.runs}: ${listed(byStatus)}`,
        Success:
          rates &&
          `${percent(rates.success)} of ended runs: ${percent(rates.firstPass)} first pass, ${percent(rates.afterRetry)} after retry`,
        Errors: `${counted(byStatus.failed, 'failed run')}, ${counted(sum.retries, 'retry', 'retries')}`,
        Reasons: listed(reasons),
        Work: `${counted(sum.steps, 'step')}, ${counted(sum.toolCalls, 'tool call')}`,
        Latency: latencyMs && `${duration(latencyMs.p50)} median, ${duration(latencyMs.p95)} p95`,
        Tokens: `${compact(sum.inputTokens)} in (${compact(sum.cachedTokens)} cached), ${compact(sum.outputTokens)} out`,
        Cost: dollars(sum.usd),
        People: `${counted(sum.asks, 'ask')}, waited ${duration(sum.waitingMs)}`,
      });
      return section(asLine(agent), figures);
    }),
  );

/** All that an approver needs: the exact arguments, the reason, and the commands. */
export function requestReport(runId: string, request: PendingRequest): string {
  const { requestId, kind, agent, tool, input, reason, limit, missing, nextStep, expiresAt } = request;
  const needs =
    reason === 'effect_unknown' && kind === 'incomplete'
      ? ' --resolve <done or failed>'
      : limit
        ? ` --budget ${asLine(limit)}=<more>`
        : reason === 'needs_input' && kind === 'incomplete'
          ? ' --message <answer>'
          : '';
  const title = kind === 'tool' ? `${agent} asks to call ${tool}` : `${agent} is incomplete`;
  const body = [
    input === undefined ? asLine(request.summary) : asJson(input, 2),
    fields({
      Reason: reason,
      Missing: missing?.join('; '),
      Next: nextStep,
      Expires: expiresAt && `in ${duration(Date.parse(expiresAt) - Date.now())}`,
    }),
    commandLine('approve', runId, requestId) + needs,
    commandLine('reject', runId, requestId),
  ];
  return section(asLine(`Request ${requestId}: ${title}`), body.filter(Boolean).join('\n'));
}

export const outputText = (output: unknown): string =>
  typeof output === 'string' ? asText(output) : asJson(output ?? null, 2);

/** Why a run did not end `ok`, and what comes next. */
export function shortfallReport({ ending }: RunStatus): string {
  if (ending?.status === 'failed') return section(`Failed: ${asLine(ending.reason)}`, asText(ending.message));
  if (ending?.status !== 'incomplete') return '';
  const { reason, limit, bestGuess, missing, nextStep } = ending;
  return section(
    asLine(`Incomplete: ${reason}${limit ? ` (${limit})` : ''}`),
    fields({ 'Best guess': bestGuess, Missing: missing.join('; '), Next: nextStep }),
  );
}

const titleWithTotal = (title: string, shown: number, total: number): string =>
  shown < total ? `${title} (${shown} of ${total})` : title;

export function effectsReport({ effects, totals }: RunStatus): string {
  const decided = ({ approvedBy, rejectedBy, resolvedBy }: Effect) => resolvedBy ?? rejectedBy ?? approvedBy;
  const rows = effects.map((effect) => [
    effect.callId,
    effect.tool,
    toned(effect.outcome),
    decided(effect),
    clip(effect.truncated ? String(effect.input) : JSON.stringify(effect.input), 200),
  ]);
  const body = rows.length > 0 ? table(['CALL', 'TOOL', 'OUTCOME', 'DECIDED BY', 'ARGUMENTS'], rows) : '';
  return section(titleWithTotal('Writes', effects.length, totals.effects), body);
}

const planReport = ({ goal, steps, done_when }: Plan): string =>
  section(
    asLine(`Plan: ${goal}`),
    `${table(
      undefined,
      steps.map(({ status, title, summary }) => [status, summary ? `${title}: ${summary}` : title]),
    )}\nDone when: ${asLine(done_when)}`,
  );

function budgetLine({ usage, limits }: RunStatus): string {
  const gauge = (name: LimitName, limit: number) =>
    `${name} ${describeAmount(name, used(usage, name))} of ${describeAmount(name, limit)}`;
  return LIMIT_NAMES.flatMap((name) => (limits[name] === undefined ? [] : gauge(name, limits[name]))).join(' · ');
}

const TRACE_LINES = 20;

export function runReport(id: string, status: RunStatus): string {
  const { agent, state, ending, usage, pending, plan, totals } = status;
  const trace = status.trace.slice(-TRACE_LINES);
  return paragraphs(
    fields({
      Run: id,
      Agent: agent,
      Status: toned(state === 'ended' && ending ? ending.status : state),
      Spent: describeUsage(usage),
      Budget: budgetLine(status),
    }),
    plan && planReport(plan),
    section(titleWithTotal('Latest steps', trace.length, totals.trace), trace.map(asLine).join('\n')),
    effectsReport(status),
    ending?.status === 'ok' ? section('Output', outputText(ending.output)) : shortfallReport(status),
    ...pending.map((request) => requestReport(id, request)),
  );
}
