// What a run knows to be sensitive: once a value has been in a marked field, it is masked wherever it turns up.
import type { ReadyAgent } from '../agents/catalog';
import type { ModelTask } from '../loop/tasks';
import { type Known, sensitiveValues } from '../mask';
import type { Host } from './host';
import type { Transcript } from '../store/transcripts';

/** Each masked line looks for all of them, so only the latest are kept. */
const KEPT_VALUES = 200;

export const knownIn = (host: Host, agent: ReadyAgent, transcript?: Transcript, more: string[] = []): Known => ({
  values: [...host.secrets, ...(transcript ? valuesIn(transcript) : []), ...more],
  fields: agent.sensitive.inText,
});

/** Those that the run began with are never forgotten. */
export const valuesIn = ({ opening, sensitive = [] }: Transcript): string[] => [
  ...(opening.sensitive ?? []),
  ...sensitive,
];

export const latest = (values: string[], count = KEPT_VALUES): string[] =>
  [...new Set(values.toReversed())].slice(0, count).reverse();

/** The new values all stay, however many there are, until more come. */
export function learn(transcript: Transcript, values: string[]): Transcript {
  if (values.length === 0) return transcript;
  const sensitive = latest([...(transcript.sensitive ?? []), ...values], Math.max(KEPT_VALUES, values.length));
  return { ...transcript, sensitive, learned: true };
}

export const valuesInRequest = ({ sensitive }: ReadyAgent, given: { input: unknown; context?: unknown }): string[] => [
  ...sensitiveValues(given.input, sensitive.input),
  ...sensitiveValues(given.context, sensitive.context),
];

/** For logging a failure outside the work that had the transcript at hand. It makes do without the store. */
export async function knownFor(host: Host, task: Partial<ModelTask>, more: string[] = []): Promise<Known> {
  const agent = host.agents.get(task.agent ?? '');
  if (!agent) return { values: host.secrets };
  const { key, head, open } = task;
  const transcript = key && head ? await host.transcripts.load(key, head).catch(() => undefined) : undefined;
  return knownIn(host, agent, transcript, [...more, ...(open ? valuesInRequest(agent, open.request) : [])]);
}
