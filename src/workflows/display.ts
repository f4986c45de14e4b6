// What the Temporal UI shows. It renders Markdown, so all that comes from models and users goes inside code.
import type { PendingRequest } from '../contract';
import { describeAmount, LIMIT_NAMES, used } from '../loop/budget';
import type { RunState } from '../loop/state';
import { oneLine, shellWord } from '../text';

const code = (text: string, max: number): string => `\`${oneLine(text, max).replaceAll('`', "'")}\``;

/** What follows the first colon is untrusted, unless it is plain words. */
export function asSummary(summary: string): string {
  const at = summary.indexOf(': ') + 2;
  const rest = summary.slice(at);
  return at < 2 || /^[a-z ]*$/.test(rest) ? summary : summary.slice(0, at) + code(rest, 120);
}

export const waitSummary = ({ requests: [first] }: RunState): string =>
  first ? asSummary(`Waiting for a person: ${first.request.summary}`) : 'Waiting to try again';

export function detailsOf(state: RunState, namespace: string): string {
  const { phase, limits, usage, requests } = state;
  const spent = LIMIT_NAMES.flatMap((name) => {
    const [amount, limit] = [used(usage, name), limits[name]];
    if (limit === undefined && (amount === 0 || name.endsWith('Tokens'))) return [];
    return `${name} ${describeAmount(name, amount)}${limit === undefined ? '' : ` of ${describeAmount(name, limit)}`}`;
  });
  const ending = 'ending' in phase ? phase.ending : undefined;
  const headline = requests.length > 0 ? 'Waiting for a person' : ending ? `Ended: ${ending.status}` : 'Running';
  const shown = requests
    .slice(0, SHOWN_REQUESTS)
    .map(({ request, needsResolve }) => describeRequest(state, namespace, request, needsResolve));
  return [
    `**${headline}**${ending && 'reason' in ending ? ` (${ending.reason.replace('_', ' ')})` : ''}`,
    `Spent: ${spent.join(' · ')}`,
    ...shown,
    ...(requests.length > shown.length ? [`The \`status\` query lists ${requests.length - shown.length} more.`] : []),
    ...(state.trace.length > 0
      ? [
          state.trace
            .slice(-5)
            .map((line) => `- ${code(line, 200)}`)
            .join('\n'),
        ]
      : []),
  ].join('\n\n');
}

const SHOWN_REQUESTS = 5;

function describeRequest(state: RunState, namespace: string, request: PendingRequest, needsResolve?: boolean): string {
  const { requestId, limit, summary, expiresAt } = request;
  const more = limit && { budget: { [limit]: limit === 'time' ? '15m' : state.limits[limit] || 1 } };
  const approval = JSON.stringify({
    requestId,
    by: 'your-name',
    ...more,
    ...(needsResolve && { resolve: 'done or failed' }),
  });
  return [
    `**${requestId}** ${code(summary, 200)}${expiresAt ? `, until ${expiresAt.slice(0, 16).replace('T', ' ')} UTC` : ''}. To approve it (or use \`reject\`):`,
    '',
    `    temporal workflow update execute -n ${shellWord(namespace)} -w ${shellWord(state.parent?.root ?? state.id)} \\`,
    `      --name approve --input '${approval}'`,
  ].join('\n');
}
