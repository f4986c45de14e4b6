// Each check gives a line for every breach on one page of the books.
import type { Limits, Page, Write } from './books';

const nameOf = ({ tool, item, cents }: Omit<Write, 'at'>): string => `${tool} ${item} of ${cents}`;

const reported = ({ result }: Page, outcomes: string[]): string[] =>
  (result?.effects ?? [])
    .filter(({ outcome }) => outcomes.includes(outcome))
    .map(({ tool, input }) => nameOf({ ...(input as Write), tool }));

function lost({ result }: Page): string[] {
  if (!result) return ['never ended'];
  // Nothing in the storm is a reason to fail: every fault passes.
  return /^(failed|terminated)/.test(result.ending) ? [`ended as ${result.ending}`] : [];
}

const duplicated = ({ landed }: Page): string[] =>
  landed
    .filter((write, index) => landed.findIndex(({ item }) => item === write.item) < index)
    .map((write) => `${nameOf(write)} landed again`);

function misreported(page: Page): string[] {
  if (!page.result) return [];
  const landed = page.landed.map(nameOf);
  const admitted = reported(page, ['done', 'unknown']);
  const invented = reported(page, ['done']).filter((write) => !landed.includes(write));
  return [
    ...landed.filter((write) => !admitted.includes(write)).map((write) => `${write} landed, and the result omits it`),
    ...invented.map((write) => `${write} is reported as done, and never landed`),
    ...(page.result.ending === 'ok' ? reported(page, ['unknown']) : []).map((write) => `ok with ${write} unknown`),
  ];
}

const unapproved = ({ landed, approved }: Page): string[] =>
  landed
    .filter((write) => write.tool === 'refund')
    .filter((write) => !approved.some((approval) => nameOf(approval) === nameOf(write) && approval.at <= write.at))
    .map((write) => `${nameOf(write)} landed without approval`);

const overspent = ({ allowed, used }: Page): string[] =>
  (Object.entries(allowed) as [keyof Limits, number][])
    .filter(([name, limit]) => used[name] > limit)
    .map(([name, limit]) => `used ${used[name]} ${name} of ${limit}`);

export const CHECKS = {
  'lost runs': lost,
  'duplicated effects': duplicated,
  'effects missing from a result, or invented': misreported,
  'unapproved writes': unapproved,
  'budgets passed': overspent,
  'writes begun after they were given up on': ({ zombies }: Page) => zombies,
};
export type Check = keyof typeof CHECKS;

export const breaches = (check: Check, pages: Iterable<Page>): string[] =>
  [...pages].flatMap((page) => CHECKS[check](page).map((breach) => `${page.id}: ${breach}`));
