import type { Books } from './books';
import { breaches, type Check, CHECKS } from './checks';

const SHOWN = 10;

const section = (title: string, counts: Iterable<readonly [string, number]>): string[] => [
  '',
  title,
  ...[...counts].map(([name, count]) => `${String(count).padStart(7)}  ${name}`),
];

function tally(names: string[]): [string, number][] {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

/** The text to print, and whether the run passed. */
export function report({ pages: byId, struck, mishaps }: Books): { text: string; passed: boolean } {
  const pages = [...byId.values()];
  const found = (Object.keys(CHECKS) as Check[]).map((check) => ({ check, lines: breaches(check, pages) }));
  const missed = [...struck].flatMap(([fault, count]) => (count === 0 ? fault : []));
  const failures = [
    ...found,
    { check: 'faults that never struck', lines: missed },
    { check: 'mishaps', lines: mishaps },
  ]
    .filter(({ lines }) => lines.length > 0)
    .flatMap(({ check, lines }) => [`FAILED: ${check}`, ...lines.slice(0, SHOWN).map((line) => `  ${line}`)]);
  const reported = pages.flatMap(({ result }) => result?.effects ?? []);
  const lines = [
    ...section('Faults that struck', struck),
    ...section('Endings', tally(pages.map(({ result }) => result?.ending ?? 'none'))),
    ...section('Writes in the shop', tally(pages.flatMap(({ landed }) => landed.map(({ tool }) => tool)))),
    ...section('Writes in results', tally(reported.map(({ outcome }) => outcome))),
    ...section(
      'Checks',
      found.map(({ check, lines: breached }) => [check, breached.length] as const),
    ),
    '',
    ...(failures.length > 0 ? failures : [`PASSED: ${pages.length} runs`]),
  ];
  return { text: lines.join('\n'), passed: failures.length === 0 };
}
