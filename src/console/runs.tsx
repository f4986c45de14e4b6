import { useState } from 'preact/hooks';
import type { AgentStats, RunList, RunSummary } from '../server/schemas';
import { RUN_STATUSES } from '../stats';
import { withQuery } from './api';
import { count, dollars, duration, words } from './format';
import { useLoaded, useTitle } from './hooks';
import { Badge, Loading, Problem, RunLink, When } from './parts';
import { escapeUnseen, Text } from './text';

const PERIODS = { '1h': 'Last hour', '24h': 'Last 24 hours', '7d': 'Last 7 days', '': 'All that are kept' };

export function RunsPage({ query }: { query: URLSearchParams }) {
  useTitle('Runs');
  const [since, setSince] = useState('24h');
  const filter = { agent: query.get('agent') ?? '', status: query.get('status') ?? '' };
  const stats = useLoaded<{ agents: AgentStats[] }>(withQuery('stats', { since }), 30_000);
  const agents = new Set([...(stats.data?.agents ?? []).map(({ agent }) => agent), filter.agent].filter(Boolean));
  const choose = (change: object) => (location.hash = withQuery('#/runs', { ...filter, ...change }));
  return (
    <div class="stack">
      <h1>Runs</h1>
      <section class="panel" aria-label="By agent">
        <header>
          <h2>By agent</h2>
          <Select label="Period" value={since} options={Object.entries(PERIODS)} onChange={setSince} />
        </header>
        <Problem message={stats.error} />
        {stats.data ? <StatsTable agents={stats.data.agents} /> : !stats.error && <Loading />}
      </section>
      <section class="panel" aria-label="Latest runs">
        <header>
          <h2>Latest runs</h2>
          <div class="filters">
            <Select
              label="Agent"
              value={filter.agent}
              options={[['', 'Any agent'], ...[...agents].map((agent) => [agent, escapeUnseen(agent)])]}
              onChange={(agent) => choose({ agent })}
            />
            <Select
              label="Status"
              value={filter.status}
              options={[['', 'Any status'], ...RUN_STATUSES.map((status) => [status, status])]}
              onChange={(status) => choose({ status })}
            />
          </div>
        </header>
        <RunTable key={JSON.stringify(filter)} filter={filter} />
      </section>
    </div>
  );
}

function Select({
  label,
  value,
  options,
  onChange,
}: {
  label: string;
  value: string;
  options: string[][];
  onChange(value: string): void;
}) {
  return (
    <select aria-label={label} value={value} onChange={({ currentTarget }) => onChange(currentTarget.value)}>
      {options.map(([key, name]) => (
        <option key={key} value={key}>
          {name}
        </option>
      ))}
    </select>
  );
}

const percent = (share?: number): string => (share === undefined ? '–' : `${Math.round(share * 100)}%`);
const time = (ms?: number): string => (ms === undefined ? '–' : duration(ms));

const FIGURES = Object.entries<(stats: AgentStats) => string>({
  Runs: ({ runs }) => count(runs),
  Success: ({ rates }) => percent(rates?.success),
  'First pass': ({ rates }) => percent(rates?.firstPass),
  'After retry': ({ rates }) => percent(rates?.afterRetry),
  Errors: ({ rates }) => percent(rates?.error),
  Steps: ({ steps }) => count(steps),
  'Tool calls': ({ toolCalls }) => count(toolCalls),
  Tokens: ({ inputTokens, outputTokens }) => count(inputTokens + outputTokens),
  Cost: ({ usd }) => dollars(usd),
  'Time p50': ({ latencyMs }) => time(latencyMs?.p50),
  'Time p95': ({ latencyMs }) => time(latencyMs?.p95),
  Asks: ({ asks }) => count(asks),
  Waited: ({ waitingMs }) => time(waitingMs || undefined),
});

function StatsTable({ agents }: { agents: AgentStats[] }) {
  if (agents.length === 0) return <p class="empty">No runs in this period.</p>;
  return (
    <div class="table" tabIndex={0} role="group" aria-label="Figures">
      <table>
        <thead>
          <tr>
            <th>Agent</th>
            {FIGURES.map(([name]) => (
              <th class="number">{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {agents.map((stats) => (
            <tr key={stats.agent}>
              <th scope="row">
                <Text>{stats.agent}</Text>
              </th>
              {FIGURES.map(([, figure]) => (
                <td class="number">{figure(stats)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function RunTable({ filter }: { filter: Record<string, string> }) {
  const [cursors, setCursors] = useState<string[]>([]);
  const cursor = cursors.at(-1);
  const { data, error } = useLoaded<RunList>(withQuery('runs', { ...filter, cursor }), cursor ? Infinity : 5000);
  const next = data?.cursor;
  return (
    <>
      <Problem message={error} />
      {!data && !error && <Loading />}
      {data?.runs.length === 0 && <p class="empty">{next ? 'None among these. Older runs may match.' : 'No runs.'}</p>}
      {data && data.runs.length > 0 && (
        <div class="table">
          <table>
            <thead>
              <tr>
                <th>Run</th>
                <th class="wide">Agent</th>
                <th>Status</th>
                <th class="number wide">Steps</th>
                <th class="number wide">Tokens</th>
                <th class="number wide">Cost</th>
                <th class="number">Started</th>
              </tr>
            </thead>
            <tbody>
              {data.runs.map((run) => (
                <RunRow key={run.execution} run={run} />
              ))}
            </tbody>
          </table>
        </div>
      )}
      {(cursor || next) && (
        <footer class="pager">
          <button type="button" disabled={!cursor} onClick={() => setCursors(cursors.slice(0, -1))}>
            Newer
          </button>
          <button type="button" aria-disabled={!next} onClick={() => next && setCursors([...cursors, next])}>
            Older
          </button>
        </footer>
      )}
    </>
  );
}

const RunRow = ({ run: { id, agent = '–', status, reason, usage, startedAt } }: { run: RunSummary }) => (
  <tr>
    <td class="id">
      <RunLink id={id} />
    </td>
    <td class="wide">
      <Text>{agent}</Text>
    </td>
    <td>
      <Badge of={status} /> {reason && <span class="muted wide">{words(reason)}</span>}
    </td>
    <td class="number wide">{usage ? count(usage.steps) : '–'}</td>
    <td class="number wide">{usage ? count(usage.inputTokens + usage.outputTokens) : '–'}</td>
    <td class="number wide">{usage ? dollars(usage.usd) : '–'}</td>
    <td class="number muted">
      <When time={startedAt} />
    </td>
  </tr>
);
