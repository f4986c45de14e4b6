import stringWidth from 'string-width';
import { asLine, paint, type Tone } from './terminal';

export type Cell = string | number | undefined | { text: string; tone?: Tone };

/** Aligned columns with no borders and nothing cut, so that ids can be copied and lines searched. */
export function table(head: string[] | undefined, rows: Cell[][]): string {
  const titles = head ? [head.map((text): Cell => ({ text, tone: 'dim' }))] : [];
  const cells = [...titles, ...rows].map((row) => row.map(measured));
  const widths: number[] = [];
  for (const row of cells) row.forEach(({ width }, column) => (widths[column] = Math.max(width, widths[column] ?? 0)));
  const line = (row: ReturnType<typeof measured>[]) =>
    row.map(({ text, width }, column) => text + ' '.repeat((widths[column] ?? 0) - width)).join('  ');
  return cells.map((row) => line(row).trimEnd()).join('\n');
}

function measured(cell: Cell): { text: string; width: number } {
  const { text, tone } = typeof cell === 'object' ? cell : { text: String(cell ?? '-'), tone: undefined };
  const shown = asLine(text);
  return { text: paint(tone, shown), width: /^[ -~]*$/.test(shown) ? shown.length : stringWidth(shown) };
}
