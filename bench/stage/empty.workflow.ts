import { answerOf } from './job';

export const empty = async (job: string) => answerOf(job);
