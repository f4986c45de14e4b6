import { head } from '../text';
import { byIdentity, byText } from './memo';
import type { JsonSchema, Message, ModelRequest, ToolSpec } from './model';

/** Tokens that chat templates put around content. `tools` is the preamble on tool use, sized for the longest, Claude's. */
const FRAMING = { request: 100, tools: 420, tool: 20, output: 40, message: 16, call: 22 };
/** What an estimate holds for a preamble that most providers do not have. */
export const preambleTokens = ({ tools }: ModelRequest): number => (tools.length > 0 ? FRAMING.tools : 0);
/** Other vocabularies need more tokens than o200k for the same text. */
const MARGIN = 1.2;
/** Merging is quadratic in the length of an unbroken run, so text is counted in pieces. */
const PIECE = 400;

/** No tokenizer makes more tokens than bytes, so no provider can count more input than this. */
export const tokenBound = (request: ModelRequest): number => (bound ??= measurer(Buffer.byteLength, 2))(request);

/** A careful estimate of the input: tighter than `tokenBound`, and dearer the first time it meets a text. */
export const countTokens = (request: ModelRequest): number => (estimate ??= measurer(countText, 1))(request);

export function countText(text: string): number {
  tokenizer ??= require('gpt-tokenizer/encoding/o200k_base') as Tokenizer;
  let tokens = 0;
  for (let at = 0; at < text.length;) {
    const piece = head(text.slice(at, at + PIECE), PIECE) || text.charAt(at);
    tokens += tokenizer.countTokens(piece, { disallowedSpecial: new Set() });
    at += piece.length;
  }
  // Gateways without a tokenizer charge by the size of the JSON.
  return Math.ceil(Math.max(tokens * MARGIN, (Buffer.byteLength(JSON.stringify(text)) - 2) / 4));
}

type Tokenizer = typeof import('gpt-tokenizer/encoding/o200k_base');
type Measure = (request: ModelRequest) => number;

let tokenizer: Tokenizer | undefined;
let bound: Measure | undefined;
let estimate: Measure | undefined;

function measurer(size: (text: string) => number, framingScale: number): Measure {
  const frame = (part: keyof typeof FRAMING) => FRAMING[part] * framingScale;
  const instructions = byText((text) => size(text));
  const schema = byIdentity((json: JsonSchema) => size(JSON.stringify(json)));
  const tools = byIdentity((specs: readonly ToolSpec[]) =>
    sum(specs, (spec) => frame('tool') + size(spec.name) + size(spec.description) + schema(spec.parameters)),
  );
  const message = byIdentity((entry: Message) => {
    const text = frame('message') + size(entry.text);
    if (entry.role !== 'assistant') return text;
    // A call's id is sent twice: with the call and with its result.
    const calls = sum(entry.calls, (call) => frame('call') + size(call.id + call.id + call.name + call.arguments));
    const opaque = entry.opaque ? opaqueSize(JSON.stringify(entry.opaque.data) ?? '', size) : 0;
    return text + calls + Math.max(opaque, entry.hiddenTokens ?? 0) + (entry.hiddenTokens ? frame('message') : 0);
  });
  return (request) =>
    frame('request') +
    instructions(request.instructions) +
    (request.tools.length > 0 ? frame('tools') + tools(request.tools) : 0) +
    (request.output ? frame('output') + schema(request.output) : 0) +
    sum(request.messages, message);
}

const CIPHERTEXT = /[\w+/=-]{100,}/g;

/** Encrypted reasoning is charged as the text that it hides, which is far less than its base64 would come to. */
function opaqueSize(json: string, size: (text: string) => number): number {
  const readable = json.replace(CIPHERTEXT, '');
  return size(readable) + Math.ceil((json.length - readable.length) / 4);
}

const sum = <Item>(items: readonly Item[], measure: (item: Item) => number): number =>
  items.reduce((total, item) => total + measure(item), 0);
