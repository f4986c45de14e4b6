// What a run knows to be sensitive: once a value has been in a marked field, it is masked wherever it turns up.
import type { ReadyAgent } from '../agents/catalog';
import type { Known } from '../mask';
import type { Host } from './host';
import type { Transcript } from './transcripts';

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

export const latest = (values: string[]): string[] => [...new Set(values.toReversed())].slice(0, KEPT_VALUES).reverse();

export const learn = (transcript: Transcript, values: string[]): Transcript =>
  values.length > 0
    ? { ...transcript, learned: true, sensitive: latest([...(transcript.sensitive ?? []), ...values]) }
    : transcript;
