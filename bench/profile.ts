// Where the time went in the profiles that --profile wrote: one for each thread of each worker.
import { readdirSync, readFileSync } from 'node:fs';
import type { Profiler } from 'node:inspector';
import { join } from 'node:path';
import { show } from './results';

const TOP = 15;

export function summariseProfiles(folder: string): string {
  const files = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((file) =>
    file.endsWith('.cpuprofile'),
  );
  return files.map((file) => summarise(join(folder, file))).join('\n\n');
}

function summarise(file: string): string {
  const { nodes, samples = [], timeDeltas = [] } = JSON.parse(readFileSync(file, 'utf8')) as Profiler.Profile;
  const places = new Map(
    nodes.map(({ id, callFrame: { functionName, url, lineNumber } }) => {
      const place = url ? ` ${url.replace(/.*\/node_modules\/|.*\/(?=dist\/)/, '')}:${lineNumber + 1}` : '';
      return [id, (functionName || '(anonymous)') + place];
    }),
  );
  const selfMs = new Map<string, number>();
  samples.forEach((id, index) => {
    const place = places.get(id)!;
    if (place !== '(idle)') selfMs.set(place, (selfMs.get(place) ?? 0) + (timeDeltas[index + 1] ?? 0) / 1000);
  });
  const ranked = [...selfMs].sort(([, a], [, b]) => b - a);
  const busy = ranked.reduce((sum, [, ms]) => sum + ms, 0);
  const lines = ranked.slice(0, TOP).map(([place, ms]) => `${show(ms).padStart(8)} ms  ${place}`);
  return [`${file}: ${show(busy)} ms busy`, ...lines].join('\n');
}
