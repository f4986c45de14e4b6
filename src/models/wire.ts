import { isRecord } from '../text';
import type { Endpoint } from './endpoint';
import { strictForm } from './json-schema';
import { byIdentity } from './memo';
import type { AssistantMessage, JsonSchema, Message, ModelCall, ModelRequest, ToolSpec } from './model';

/** How one API spells the parts of a transcript. */
export interface Spelling {
  user(text: string, afterTool: boolean): object[];
  /** `calls` are safe to send. `opaque` is given only where it came from this endpoint. */
  assistant(text: string, calls: readonly ModelCall[], opaque: unknown): object[];
  tool(text: string, callId: string): object;
}

const COMMA = Buffer.from(',');

/** JSON as bytes. A lone surrogate would be escaped, which providers refuse. */
export const encode = (value: unknown): Buffer => Buffer.from(wellFormedJson(value));

const wellFormedJson = (value: unknown): string => {
  const json = JSON.stringify(value);
  if (!/\\ud[89a-f]/.test(json)) return json;
  return json.replace(/\\(?:\\|ud[89a-f]\w\w)/g, (escape) => (escape === '\\\\' ? escape : '\ufffd'));
};

/** Joins plain fields and fields that are already bytes into one JSON object, with no text escaped twice. */
export function encodeBody(plain: object, encoded: Record<string, Buffer | Buffer[] | undefined>): Buffer {
  const parts = [encode(plain).subarray(0, -1)];
  for (const [key, value] of Object.entries(encoded)) {
    if (Array.isArray(value)) {
      parts.push(Buffer.from(`,"${key}":[`));
      value.forEach((item, at) => (at > 0 ? parts.push(COMMA, item) : parts.push(item)));
      parts.push(Buffer.from(']'));
    } else if (value) parts.push(Buffer.from(`,"${key}":`), value);
  }
  parts.push(Buffer.from('}'));
  return Buffer.concat(parts);
}

/** Encodes each message once, and again only if its call ids change because earlier messages went. */
export function transcriptEncoder(endpoint: Endpoint, spelling: Spelling): (messages: readonly Message[]) => Buffer[] {
  const known = new WeakMap<Message, { variant: string; bytes: Buffer }>();
  return (messages) => {
    const parts: Buffer[] = [];
    const taken = new Set<string>();
    let unanswered: string[] = [];
    let afterTool = false;
    const add = (message: Message, variant: string, spell: () => object[]) => {
      let entry = known.get(message);
      if (entry?.variant !== variant) known.set(message, (entry = { variant, bytes: encode(spell()).subarray(1, -1) }));
      parts.push(entry.bytes);
      afterTool = message.role === 'tool';
    };
    for (const message of messages) {
      if (message.role === 'user') add(message, String(afterTool), () => spelling.user(message.text, afterTool));
      else if (message.role === 'tool') {
        const id = unanswered.shift() ?? '';
        add(message, id, () => [spelling.tool(message.text, id)]);
      } else if (message.calls.length > 0 || /\S/.test(message.text)) {
        const ids = (unanswered = callIds(message, endpoint, taken));
        const calls = () => message.calls.map((call, at) => sendable(call, ids[at] ?? ''));
        const opaque = message.opaque?.source === endpoint.source ? message.opaque.data : undefined;
        add(message, ids.join(), () => spelling.assistant(message.text, calls(), opaque));
      }
    }
    return parts;
  };
}

/** Whether an endpoint takes this id from a transcript that another model wrote. */
export const isPortableId = (id: string, { vendor }: Endpoint): boolean =>
  (vendor === 'mistral' ? /^[a-z\d]{9}$/i : /^[\w-]{1,40}$/).test(id);

export const MAX_CALL_ID = 128;

/** The provider's ids where they are usable and unique, else nine letters and digits, which every server takes. */
function callIds(message: AssistantMessage, endpoint: Endpoint, taken: Set<string>): string[] {
  const own = message.opaque?.source === endpoint.source;
  return message.calls.map(({ id }) => {
    let chosen = isPortableId(id, endpoint) || (own && id.length <= MAX_CALL_ID) ? id : '';
    for (let serial = taken.size; chosen === '' || taken.has(chosen); serial++) {
      chosen = `call${serial.toString(36).padStart(5, '0')}`;
    }
    taken.add(chosen);
    return chosen;
  });
}

/** Servers check earlier calls too, so one malformed call would otherwise fail every later request. */
const sendable = (call: ModelCall, id: string): ModelCall => ({
  id,
  name: call.name.slice(0, 64).replace(/[^\w-]/g, '_') || 'unnamed',
  arguments: sendableArguments(call.arguments),
});

function sendableArguments(text: string): string {
  try {
    const value: unknown = JSON.parse(text);
    if (!isRecord(value)) return '{}';
    return /\\ud[89a-f]/i.test(text) ? wellFormedJson(value) : text;
  } catch {
    return '{}';
  }
}

/** A schema in the form to send, and whether the server will enforce it. */
export function schemaFor(endpoint: Endpoint, schema: JsonSchema): { schema: JsonSchema; strict: boolean } {
  const strict = endpoint.enforcesSchemas ? strictForm(schema) : undefined;
  return { schema: strict ?? schema, strict: strict !== undefined };
}

export function toolsEncoder(
  endpoint: Endpoint,
  spell: (tool: ToolSpec, strict: boolean) => object,
): (tools: readonly ToolSpec[]) => Buffer | undefined {
  const one = byIdentity(({ name, description, parameters }: ToolSpec) => {
    const { schema, strict } = schemaFor(endpoint, parameters);
    return wellFormedJson(spell({ name, description, parameters: schema }, strict));
  });
  return byIdentity((tools) => (tools.length > 0 ? Buffer.from(`[${tools.map(one).join()}]`) : undefined));
}

/** The fields that both APIs spell alike. Servers refuse `tool_choice` without tools, and unknown fields. */
export const commonFields = (endpoint: Endpoint, request: ModelRequest): object => ({
  ...endpoint.params,
  model: endpoint.model,
  stream: true,
  tool_choice: request.toolChoice === 'none' && request.tools.length > 0 ? 'none' : undefined,
  prompt_cache_key: (endpoint.openaiModel && request.cacheKey.slice(-64)) || undefined,
});
