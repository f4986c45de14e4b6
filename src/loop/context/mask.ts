import type { AssistantMessage, ModelCall } from '../../models/model';
import { callId } from '../entries';
import { shortenArguments } from './arguments';
import { namesIn, namesOf, rankNames, ShownNames } from './names';
import { CHARS_PER_TOKEN, sized } from './size';
import type { Context, Item } from './types';

/** A stub would save next to nothing on anything shorter. */
const SHORT_CHARS = 200;
const STUB_NAME_TOKENS = 300;
const STUB_ARGUMENT_CHARS = 800;
/** The share of bulky text that masking removes, on recorded runs. */
const TYPICAL_SAVING = 0.75;

const isBulky = (call: ModelCall): boolean => call.arguments.length > SHORT_CHARS;

/** About how many tokens masking an item would save; cheap enough to ask at every step. */
export function likelySaving(item: Item): number {
  if (item.kind === 'result') return item.message.text.length > SHORT_CHARS ? item.tokens * TYPICAL_SAVING : 0;
  if (item.kind !== 'reply') return 0;
  const chars = item.message.calls.filter(isBulky).reduce((sum, call) => sum + call.arguments.length, 0);
  return (chars / CHARS_PER_TOKEN) * TYPICAL_SAVING;
}

/** Replaces the results and bulky arguments before `end` with stubs that keep the names not shown before. */
export function mask(context: Context, end: number): Context {
  const { past, items, masked } = context;
  if (end <= masked) return context;
  const earlier = items.slice(0, masked);
  const batch = items.slice(masked, end);
  const shown = new ShownNames([...(past?.names ?? []), ...earlier.flatMap(namesShownBy)]);
  const plan = batch.findLast((item) => item.kind === 'plan');
  let { hiddenThrough } = context;
  const stubs = batch.map((item) => {
    const stub = item === plan ? showPlan(plan) : stubFor(item, shown);
    if (stub !== item && stub.kind === 'result') hiddenThrough = Math.max(hiddenThrough, stub.call);
    shown.add(namesShownBy(stub));
    return stub;
  });
  const names = rankNames(context.names, batch);
  return { ...context, items: [...earlier, ...stubs, ...items.slice(end)], masked: end, hiddenThrough, names };
}

const namesShownBy = (item: Item): string[] =>
  item.kind === 'reply' || item.kind === 'result' ? namesOf(item.message) : [];

/** The call that wrote the plan may lose its arguments. */
const showPlan = (plan: Extract<Item, { kind: 'plan' }>): Item => ({
  ...plan,
  ...sized({ role: 'user', text: `Your plan:\n${plan.text}` }),
});

function stubFor(item: Item, shown: ShownNames): Item {
  if (likelySaving(item) === 0) return item;
  const withNames = (note: string, text: string) => [note, ...shown.pick(namesIn(text), STUB_NAME_TOKENS)].join(' ');
  if (item.kind === 'reply') return { ...item, ...sized(shorten(item.message, (text) => withNames('[hidden]', text))) };
  if (item.kind !== 'result') return item;
  const note = `[${item.write ? `${item.write.outcome}; ` : ''}hidden: artifact ${callId(item.call)}]`;
  const stub = sized({ role: 'tool', text: withNames(note, item.message.text) });
  return stub.tokens < item.tokens ? { ...item, ...stub } : item;
}

function shorten(message: AssistantMessage, rest: (text: string) => string): AssistantMessage {
  const calls = message.calls.map((call) =>
    isBulky(call) ? { ...call, arguments: shortenArguments(call.arguments, STUB_ARGUMENT_CHARS, rest) } : call,
  );
  // `opaque` stays: providers refuse calls without their reasoning, and drivers take the arguments from `calls`.
  return { ...message, calls };
}
