import type { Message } from '../../models/model';

export const CHARS_PER_TOKEN = 4;
const FRAMING_TOKENS = 4;

/** Four ASCII characters make a token; other scripts take about one each. */
export function roughTokens(text: string): number {
  let wide = 0;
  for (let at = 0; at < text.length; at++) if (text.charCodeAt(at) > 0x7f) wide++;
  return Math.ceil((text.length - wide) / CHARS_PER_TOKEN) + wide;
}

export function messageTokens(message: Message): number {
  const own = FRAMING_TOKENS + roughTokens(message.text);
  if (message.role !== 'assistant') return own;
  return message.calls.reduce(
    (sum, call) => sum + FRAMING_TOKENS + roughTokens(call.name) + roughTokens(call.arguments),
    own + (message.hiddenTokens ?? 0),
  );
}

export const sized = <M extends Message>(message: M): { message: M; tokens: number } => ({
  message,
  tokens: messageTokens(message),
});

export const sumTokens = (parts: readonly { tokens: number }[]): number =>
  parts.reduce((sum, part) => sum + part.tokens, 0);
