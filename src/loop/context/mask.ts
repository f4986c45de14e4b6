import type { AssistantMessage } from '../../models/model';
import { clip } from '../../text';
import { callId } from '../entries';
import { namesIn } from './names';
import { sized } from './size';
import type { Context, Item } from './types';

const SHORT_CHARS = 300;
const STUB_NAMES = 40;

/** Replaces the results and bulky arguments before `end` with stubs. */
export function mask(context: Context, end: number, names = STUB_NAMES): Context {
  if (end <= context.masked) return context;
  const lastPlan = context.items.findLastIndex((item, at) => at < end && item.kind === 'plan');
  let { hiddenThrough } = context;
  const items = context.items.map((item, at): Item => {
    if (at < context.masked || at >= end) return item;
    if (item.kind === 'plan' && at === lastPlan) {
      return { ...item, ...sized({ role: 'user', text: `Your plan:\n${item.text}` }) };
    }
    if (item.kind === 'reply') return { ...item, ...sized(shorten(item.message)) };
    if (item.kind !== 'result' || item.message.text.length <= SHORT_CHARS) return item;
    hiddenThrough = Math.max(hiddenThrough, item.call);
    const text = [`[hidden: artifact ${callId(item.call)}]`, ...namesIn(item.message.text).slice(0, names)].join(' ');
    return { ...item, ...sized({ role: 'tool', text }) };
  });
  return { ...context, items, masked: end, hiddenThrough };
}

/** The provider's own items go too: they repeat the arguments, and reasoning may not be sent without them. */
function shorten(message: AssistantMessage): AssistantMessage {
  if (message.calls.every((call) => call.arguments.length <= SHORT_CHARS)) return message;
  const calls = message.calls.map((call) =>
    call.arguments.length <= SHORT_CHARS
      ? call
      : { ...call, arguments: JSON.stringify({ shortened: clip(call.arguments, SHORT_CHARS / 2) }) },
  );
  return { role: 'assistant', text: message.text, calls };
}
