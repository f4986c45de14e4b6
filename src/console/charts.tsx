import type { ContextSize, LimitName, RunStatus } from '../contract';
import { LIMIT_NAMES, used } from '../loop/budget';
import type { StreamedEvent } from '../server/schemas';
import { amountOf, count, LIMIT_LABELS } from './format';
import { Panel } from './parts';

const ALWAYS_SHOWN: LimitName[] = ['steps', 'tokens', 'usd', 'time', 'toolCalls'];

export function Gauges({ status: { usage, limits, partial } }: { status: RunStatus & { partial?: boolean } }) {
  const names = LIMIT_NAMES.filter((name) => ALWAYS_SHOWN.includes(name) || limits[name] !== undefined);
  return (
    <section class="gauges" aria-label="Budget">
      {names.map((name) => {
        const [amount, limit] = [used(usage, name), limits[name]];
        const share = limit ? Math.min(1, amount / limit) : 0;
        const of = limit !== undefined ? `of ${amountOf(name, limit)}` : partial ? '' : 'no limit';
        return (
          <div class="panel">
            <h3>{LIMIT_LABELS[name]}</h3>
            <p>
              <b>{amountOf(name, amount)}</b> <span class="muted">{of}</span>
            </p>
            {limit !== undefined && (
              <div class="gauge" role="meter" aria-label={LIMIT_LABELS[name]} aria-valuenow={Math.round(share * 100)}>
                <i class={share >= 1 ? 'bad' : share >= 0.8 ? 'warn' : 'busy'} style={{ width: `${share * 100}%` }} />
              </div>
            )}
          </div>
        );
      })}
    </section>
  );
}

const PARTS = Object.entries({
  prefix: 'Instructions and tools',
  summary: 'Summary',
  messages: 'Messages',
  replies: 'Replies',
  results: 'Results',
} satisfies Record<keyof ContextSize, string>) as [keyof ContextSize, string][];

const MOST_BARS = 120;

interface Bar {
  step: number;
  size: ContextSize;
  total: number;
}

export function ContextChart({ events }: { events: StreamedEvent[] }) {
  const steps = events.flatMap((event): Bar[] => {
    const size = event.type === 'model_replied' && event.purpose === 'step' && event.context;
    return size ? [{ step: event.step, size, total: PARTS.reduce((sum, [part]) => sum + size[part], 0) }] : [];
  });
  const [first, latest] = [steps[0], steps.at(-1)];
  if (!first || !latest) return null;
  const bars = peaksOf(steps);
  const peak = Math.max(1, ...bars.map(({ total }) => total));
  const label = `From ${first.total} tokens at step ${first.step} to ${latest.total} at step ${latest.step}, and at most ${peak}`;
  return (
    <Panel title="Context size" note="estimated tokens">
      <div class="chart" style={{ maxWidth: `${80 + bars.length * 72}px` }}>
        <div class="scale" aria-hidden="true">
          <span>{count(peak)}</span>
          <span>0</span>
        </div>
        <div class={`bars ${bars.length > 30 ? 'dense' : ''}`} role="img" aria-label={label}>
          {bars.map(({ step, size, total }) => (
            <div
              title={[
                `Step ${step}: ${count(total)} tokens`,
                ...PARTS.map(([part, name]) => `${name}: ${count(size[part])}`),
              ].join('\n')}
            >
              {PARTS.map(([part]) => (
                <i class={`part-${part}`} style={{ height: `${(size[part] / peak) * 100}%` }} />
              ))}
            </div>
          ))}
        </div>
        <div class="axis" aria-hidden="true">
          <span>Step {first.step}</span>
          {latest !== first && <span>Step {latest.step}</span>}
        </div>
      </div>
      <ul class="legend">
        {PARTS.map(([part, name]) => (
          <li>
            <i class={`part-${part}`} />
            {name} <span class="muted">{count(latest.size[part])}</span>
          </li>
        ))}
      </ul>
    </Panel>
  );
}

/** With more steps than fit, a bar stands for the largest of its neighbours. */
function peaksOf(steps: Bar[]): Bar[] {
  const width = Math.ceil(steps.length / MOST_BARS);
  return Array.from({ length: Math.ceil(steps.length / width) }, (_, index) =>
    steps.slice(index * width, (index + 1) * width).reduce((a, b) => (b.total > a.total ? b : a)),
  );
}
