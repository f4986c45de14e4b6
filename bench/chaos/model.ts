// A scripted model that fails now and then, and bills every request that it works on.
import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import { call, fault, reply, type ScriptRequest, type Turn } from 'loopwright/testing';
import type { Books, Page } from './books';
import { diceFor } from './dice';
import { type Intent, PRICE, repliesFor } from './orders';

const FAULT_SHARES = { 'model stalled': 0.02, 'model reset': 0.02, 'model 429': 0.025, 'model 500': 0.025 };
const TRIES = 3;

interface Conversation {
  task: string;
  page: Page;
  /** The replies that the run has shown it received. */
  replies: number;
  requests: number;
  asked: Set<string>;
}

export function modelScript(seed: string, books: Books): (request: ScriptRequest) => Turn {
  const conversations = new Map<string, Conversation>();
  return (request) => {
    const task = /order-\d+(-task\d+)?/.exec(request.messages[0]?.text ?? '')?.[0] ?? '';
    const page = books.pageOf(task);
    const conversation = conversations.get(task) ?? { task, page, replies: 0, requests: 0, asked: new Set() };
    conversations.set(task, conversation);
    const family = [...conversations.values()].filter((other) => other.page === page);
    countStep(request, conversation, family);
    return respond(seed, books, request, conversation);
  };
}

/** Counts the replies that requests quote, and the one being asked for. The very same request again is a retry. */
function countStep({ messages }: ScriptRequest, conversation: Conversation, family: Conversation[]): void {
  const { page, asked } = conversation;
  const replies = messages.filter(({ role }) => role === 'assistant').length;
  conversation.replies = Math.max(conversation.replies, replies);
  const taken = family.reduce((sum, other) => sum + other.replies, 0);
  page.used.steps = Math.max(page.used.steps, taken, replies + 1);
  const text = JSON.stringify(messages);
  if (asked.has(text)) page.used.retries += 1;
  asked.add(text);
}

function respond(seed: string, books: Books, request: ScriptRequest, conversation: Conversation): Turn {
  const { task, page } = conversation;
  const dice = diceFor(seed, `model ${task} ${conversation.requests++}`);
  const trouble = dice.among(FAULT_SHARES);
  if (trouble) books.strike(trouble);
  if (trouble === 'model 429') return fault(429, { retryAfterMs: dice.between(100, 1500) });
  if (trouble === 'model 500') return fault(500);

  // A stream that breaks off is billed as if it had run to its cap.
  const outputTokens = Math.min(request.maxOutputTokens, trouble ? Infinity : dice.between(40, 250));
  const usage = { inputTokens: tokensIn(request), outputTokens };
  page.used.tokens += usage.inputTokens + outputTokens;
  page.used.usd += (usage.inputTokens * PRICE.input + outputTokens * PRICE.output) / 1e6;
  if (trouble) return fault(trouble === 'model stalled' ? 'stall' : 'reset');
  const intents = request.toolChoice === 'auto' ? nextReply(repliesFor(seed, task), request) : undefined;
  const content = intents?.map(({ tool, input }) => call(tool, input)) ?? 'Done.';
  return reply(content, { usage, delayMs: dice.between(10, 300) });
}

function tokensIn({ instructions, tools, messages }: ScriptRequest): number {
  const calls = messages.flatMap((message) => (message.role === 'assistant' ? message.calls : []));
  const texts = [...messages.map(({ text }) => text), ...calls.map((made) => made.name + made.arguments)];
  return texts.reduce((sum, text) => sum + 3 + countTokens(text), countTokens(instructions + JSON.stringify(tools)));
}

/** It is careless: when any call of a reply goes wrong, it makes them all again, whatever it was told. */
function nextReply(replies: Intent[][], { messages }: ScriptRequest): Intent[] | undefined {
  let [done, tries] = [0, 0];
  for (const [index, message] of messages.entries()) {
    if (message.role !== 'assistant' || message.calls.length === 0) continue;
    const results = messages.slice(index + 1, index + 1 + message.calls.length);
    const wentWrong = results.some(({ text }) => /^(Error|Not (run|finished): the run stopped)/.test(text));
    const delegated = message.calls[0]?.name === 'delegate';
    [done, tries] = wentWrong && !delegated && tries + 1 < TRIES ? [done, tries + 1] : [done + 1, 0];
  }
  return replies[done];
}
