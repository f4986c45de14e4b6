import type { Plan, PlanStep } from '../contract';
import { emit } from './journal';
import { weigh } from './progress';
import type { Call, RunState } from './state';

/** The arguments of `set_plan` and `update_plan`, which the model activity has validated. */
export type NewPlan = Omit<Plan, 'steps'> & { steps: string[] };
export type PlanUpdate = Omit<PlanStep, 'title'> & { step: number };

export const NO_PLAN = 'Call set_plan first.';

export const needsPlan = (state: RunState): boolean => state.settings?.plans === true && !state.plan;

export const openSteps = ({ plan }: RunState): string[] =>
  plan?.steps.filter((step) => step.status === 'open').map((step) => step.title) ?? [];

/** Applies a planning call. Returns what is wrong with it, if anything is. */
export function changePlan(state: RunState, call: Call): string | undefined {
  const input = call.input as NewPlan | PlanUpdate;
  let advanced = !state.plan;
  if ('steps' in input) {
    // A revised plan keeps the progress of the steps that it keeps.
    const kept = (title: string) => state.plan?.steps.find((step) => step.title === title);
    state.plan = { ...input, steps: input.steps.map((title) => kept(title) ?? { title, status: 'open' }) };
  } else {
    if (!state.plan) return NO_PLAN;
    const { step: number, ...update } = input;
    const step = state.plan.steps[number - 1];
    if (!step) return `The plan has steps 1 to ${state.plan.steps.length}.`;
    advanced = step.status === 'open' && update.status !== 'open';
    state.plan = { ...state.plan, steps: state.plan.steps.with(number - 1, { ...step, ...update }) };
  }
  // Planning observes nothing, so it never resets the count of stalls; planning over and over adds to it.
  if (!advanced) state.progress.quote = `${call.brief} did not advance the plan`;
  weigh(state, advanced ? 'neutral' : 'reworded');
  emit(state, { type: 'plan_changed', plan: maskPlan(state, call) });
  return undefined;
}

/** The plan as an event shows it. The masks that it still needs are kept for the next. */
function maskPlan(state: RunState, call: Call): Plan {
  const masks = new Map([...(state.planMasks ?? []), ...(call.masks ?? [])]);
  const json = JSON.stringify(state.plan);
  if (masks.size > 0) state.planMasks = [...masks].filter(([text]) => json.includes(JSON.stringify(text)));
  return JSON.parse(json, (key, value: string) => (key !== 'status' && masks.get(value)) || value) as Plan;
}

export function describePlan({ goal, assumptions, constraints, steps, done_when }: Plan): string {
  const list = (name: string, items: string[]) => (items.length > 0 ? [`${name}: ${items.join('; ')}`] : []);
  return [
    `Goal: ${goal}`,
    ...list('Assumptions', assumptions),
    ...list('Constraints', constraints),
    ...steps.map(({ title, status, summary, artifacts = [] }, index) =>
      [`${index + 1}. [${status}] ${title}`, summary, artifacts.join(' ')].filter(Boolean).join(' - '),
    ),
    `Done when: ${done_when}`,
  ].join('\n');
}
