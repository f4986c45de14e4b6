// The headline figures as an SVG of bar charts. It has its own background, so it reads on any page.
import { CONTESTANTS, type Name, OURS } from './contestants';
import { namesIn } from './report';
import { figure, type Results, show, type Table } from './results';

const PANELS = [
  ['short', 'throughput'],
  ['short', 'cpu'],
  ['short', 'latency'],
  ['long', 'historyKb'],
  ['very-long', 'seconds'],
  ['very-long', 'peakMb'],
] as const;

const [WIDTH, MARGIN, LABEL, BAR, ROW, HEAD] = [420, 24, 140, 200, 24, 54];

const STYLE = `
  svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --ours: #0969da; --peer: #9aa4af; }
  @media (prefers-color-scheme: dark) {
    svg { --paper: #0d1117; --ink: #e6edf3; --faint: #9da7b3; --ours: #4493f8; --peer: #59636e; }
  }
  text { font: 13px system-ui, sans-serif; fill: var(--ink); }
  .title { font-size: 15px; font-weight: 600; }
  .faint { fill: var(--faint); }
  text.ours { font-weight: 600; }
  rect { fill: var(--peer); }
  rect.ours { fill: var(--ours); }
  rect.paper { fill: var(--paper); }`;

const escape = (text: string) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
const text = (x: number, y: number, style: string, words: string, anchor = 'start') =>
  `<text x="${x}" y="${y}" class="${style}" text-anchor="${anchor}">${escape(words)}</text>`;

export function chart({ workloads, setups, quick }: Results): string {
  const panels = PANELS.flatMap(([name, measure]) => (workloads[name] ? [{ table: workloads[name], measure }] : []));
  if (panels.length === 0) throw new Error('The chart needs results of short, long or very-long.');
  const parts: string[] = [];
  let top = MARGIN;
  for (let index = 0; index < panels.length; index += 2) {
    const pair = panels.slice(index, index + 2);
    pair.forEach(({ table, measure }, column) => {
      parts.push(`<g transform="translate(${MARGIN + column * WIDTH} ${top})">`, ...panel(table, measure), '</g>');
    });
    top += HEAD + ROW * Math.max(...pair.map(({ table }) => namesIn(table).length)) + MARGIN / 2;
  }
  const footer = [
    quick ? 'Quick sizes: these figures mean nothing.' : 'Medians, with a scripted model that answers at once.',
    'OA is @temporalio/openai-agents and AI is @temporalio/ai-sdk. OA best repeats finished model calls after a crash.',
    ...setups.at(-1)!.split(/(?<=\.) /),
  ];
  parts.push(...footer.map((line, index) => text(MARGIN, top + 12 + index * 18, 'faint', line)));
  const [width, height] = [2 * WIDTH + 2 * MARGIN, top + footer.length * 18 + MARGIN / 2];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">`,
    '<title>Loopwright beside Temporal’s own agent integrations</title>',
    `<style>${STYLE}\n</style>`,
    `<rect class="paper" width="${width}" height="${height}" rx="8"/>`,
    ...parts,
    '</svg>\n',
  ].join('\n');
}

function panel(table: Table, measure: string): string[] {
  const { label, better } = table.measures[measure]!;
  const names = namesIn(table);
  const longest = Math.max(...names.map((name) => figure(table, name, measure) || 0));
  const bar = (name: Name, row: number) => {
    const [y, value, style] = [HEAD + row * ROW, figure(table, name, measure), OURS.includes(name) ? 'ours' : ''];
    const who = text(LABEL - 8, y + 4, style, CONTESTANTS[name].label, 'end');
    if (Number.isNaN(value)) return who + text(LABEL, y + 4, 'faint', 'did not finish');
    const length = Math.max(2, Math.round((BAR * value) / longest));
    const rect = `<rect x="${LABEL}" y="${y - 8}" width="${length}" height="16" rx="2" class="${style}"/>`;
    return who + rect + text(LABEL + length + 6, y + 4, style, show(value));
  };
  return [text(0, 12, 'title', table.title), text(0, 31, 'faint', `${label} (${better} is better)`), ...names.map(bar)];
}
