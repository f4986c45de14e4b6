// What a run has planned, done and kept.
import type { Effect, Plan, RunStatus } from '../contract';
import type { StreamedEvent } from '../server/schemas';
import type { OpenArtifact } from './artifact';
import { count, plural, words } from './format';
import { Badge, Panel, RunLink } from './parts';
import { Code, Text, Value } from './text';

export function EndingPanel({ ending }: { ending: NonNullable<RunStatus['ending']> }) {
  if (ending.status === 'ok') {
    const { output } = ending;
    return (
      <Panel title="Answer">
        <div class="details">{typeof output === 'string' ? <Text>{output}</Text> : <Value value={output} />}</div>
      </Panel>
    );
  }
  if (!('reason' in ending)) return null;
  const sections =
    ending.status === 'failed'
      ? { Cause: ending.message }
      : { Missing: ending.missing.join('\n'), 'Best guess': ending.bestGuess, 'Next step': ending.nextStep };
  return (
    <Panel title={`${ending.status === 'failed' ? 'Failed' : 'Incomplete'}: ${words(ending.reason)}`}>
      <div class="details">
        {Object.entries(sections).map(([name, text]) => (
          <div>
            <h3>{name}</h3>
            <Text>{text}</Text>
          </div>
        ))}
      </div>
    </Panel>
  );
}

export function PlanPanel({ plan, open }: { plan: Plan; open(artifact: string): void }) {
  const { goal, steps, assumptions, constraints, done_when } = plan;
  const notes = { Assumes: assumptions.join('; '), Constraints: constraints.join('; '), 'Done when': done_when };
  return (
    <Panel title="Plan" note={`${steps.filter(({ status }) => status === 'done').length} of ${steps.length} done`}>
      <div class="details tight">
        <Text>{goal}</Text>
        <ol class="plan">
          {steps.map(({ title, status, summary, artifacts = [] }) => (
            <li>
              <span class={`tick ${status}`} role="img" aria-label={status} title={status} />
              <div>
                <Text>{title}</Text>
                <p class="muted">
                  {summary && <Text>{summary}</Text>}{' '}
                  {artifacts.map((artifact) => (
                    <button type="button" class="link" onClick={() => open(artifact)}>
                      <Code>{artifact}</Code>
                    </button>
                  ))}
                </p>
              </div>
            </li>
          ))}
        </ol>
        {Object.entries(notes).map(
          ([name, text]) =>
            text && (
              <p class="muted">
                <Text>{`${name}: ${text}`}</Text>
              </p>
            ),
        )}
      </div>
    </Panel>
  );
}

export function EffectsPanel({ effects, total }: { effects: Effect[]; total: number }) {
  return (
    <Panel
      title="Effects"
      note={total > effects.length ? `latest ${effects.length} of ${count(total)}` : plural(total, 'write')}
    >
      {effects.length > 0 && (
        <ul class="rows" tabIndex={0}>
          {effects.toReversed().map((effect) => (
            <EffectRow key={`${effect.run}/${effect.callId}`} effect={effect} />
          ))}
        </ul>
      )}
    </Panel>
  );
}

function EffectRow({ effect }: { effect: Effect }) {
  const { tool, input, truncated, outcome, run, approvedBy, rejectedBy, resolvedBy, replacedBy } = effect;
  const people = Object.entries({
    approved: approvedBy,
    rejected: rejectedBy,
    resolved: resolvedBy,
    replaced: replacedBy,
  });
  return (
    <li>
      <p class="line">
        <b>
          <Code>{tool}</Code>
        </b>
        <Badge of={outcome} />
        <span class="figures">
          <Text>{people.flatMap(([did, by]) => (by ? [`${did} by ${by}`] : [])).join(', ')}</Text>
        </span>
      </p>
      <p class="muted">
        <Code>{truncated ? String(input) : JSON.stringify(input)}</Code>
      </p>
      {run && (
        <p class="muted">
          in <RunLink id={run} />
        </p>
      )}
    </li>
  );
}

export function SubAgentsPanel({ events }: { events: StreamedEvent[] }) {
  const children = events.filter((event) => event.type === 'child_started');
  const endings = new Map(events.flatMap((event) => (event.type === 'run_ended' ? [[event.runId, event.status]] : [])));
  if (children.length === 0) return null;
  return (
    <Panel title="Sub-agents">
      <ul class="rows" tabIndex={0}>
        {children.map(({ agent, run }) => (
          <li key={run} class="line">
            <b>
              <Text>{agent}</Text>
            </b>
            <Badge of={endings.get(run) ?? 'started'} />
            <span class="figures">
              <RunLink id={run} />
            </span>
          </li>
        ))}
      </ul>
    </Panel>
  );
}

const SHOWN_ARTIFACTS = 50;

export function ArtifactsPanel({ id, events, open }: { id: string; events: StreamedEvent[]; open: OpenArtifact }) {
  const results = events.filter((event) => event.type === 'tool_ended').filter(({ preview }) => preview);
  if (results.length === 0) return null;
  return (
    <Panel title="Artifacts" note={results.length > SHOWN_ARTIFACTS && `latest ${SHOWN_ARTIFACTS}`}>
      <ul class="rows">
        {results
          .slice(-SHOWN_ARTIFACTS)
          .toReversed()
          .map(({ runId, callId, tool, resultSize, cursor }) => (
            <li key={cursor} class="line">
              <button type="button" class="link" onClick={() => open(runId, callId)}>
                <Code>{`${`${runId}.`.slice(id.length + 1)}${callId} ${tool}`}</Code>
              </button>
              <span class="figures">{plural(resultSize, 'char')}</span>
            </li>
          ))}
      </ul>
    </Panel>
  );
}
