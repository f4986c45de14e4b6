import { ChatReader, type ChatOpaque } from './chat-reader';
import type { Endpoint } from './endpoint';
import { byIdentity, byText } from './memo';
import type { JsonSchema } from './model';
import type { Protocol } from './reply';
import { commonFields, encode, encodeBody, schemaFor, toolsEncoder, transcriptEncoder, type Spelling } from './wire';

/** Leads the schema in the system text, on servers where a response format would be ignored or stop tool calls. */
export const OUTPUT_PREFACE = 'Give your final answer as JSON alone, with no code fence, matching this schema:\n';

/** The Chat Completions API. */
export function chatProtocol(endpoint: Endpoint): Protocol {
  const transcript = transcriptEncoder(endpoint, spelling(endpoint));
  const tools = toolsEncoder(endpoint, (tool, strict) => ({
    type: 'function',
    function: strict ? { ...tool, strict } : tool,
  }));
  const format = byIdentity((output: JsonSchema) =>
    encode({ type: 'json_schema', json_schema: { name: 'answer', ...schemaFor(endpoint, output) } }),
  );
  const system = systemEncoder();
  // OpenAI's reasoning models refuse the old name, and Ollama ignores the new one, which would lift the cap.
  let cap = endpoint.openaiModel ? 'max_completion_tokens' : 'max_tokens';
  return {
    path: '/chat/completions',
    read: (draft) => new ChatReader(draft),
    encode(request) {
      const { instructions, output } = request;
      const stated = endpoint.enforcesSchemas ? undefined : output;
      const fields = {
        ...commonFields(endpoint, request),
        [cap]: request.maxOutputTokens,
        // Mistral reports usage unasked, and refuses fields that it does not know.
        stream_options: endpoint.vendor === 'mistral' ? undefined : { include_usage: true },
      };
      return encodeBody(fields, {
        tools: tools(request.tools),
        response_format: output && !stated ? format(output) : undefined,
        messages: [...system(instructions, stated), ...transcript(request.messages)],
      });
    },
    adapt({ message }) {
      const renamed = !endpoint.openaiModel && /use .?max_completion_tokens/i.test(message);
      if (renamed) cap = 'max_completion_tokens';
      return renamed;
    },
  };
}

function systemEncoder(): (instructions: string, output?: JsonSchema) => Buffer[] {
  const message = (...parts: string[]) => encode({ role: 'system', content: parts.filter(Boolean).join('\n\n') });
  const encodings = byText((instructions) => {
    let plain: Buffer[] | undefined;
    return {
      plain: () => (plain ??= instructions ? [message(instructions)] : []),
      stating: byIdentity((output: JsonSchema) => [message(instructions, OUTPUT_PREFACE + JSON.stringify(output))]),
    };
  });
  return (instructions, output) => (output ? encodings(instructions).stating(output) : encodings(instructions).plain());
}

/** What servers that insist on their own fields accept in their place, on calls that another model made. */
const STAND_INS: Partial<Record<Endpoint['vendor'], ChatOpaque>> = {
  deepseek: { message: { reasoning_content: '' } },
  gemini: { calls: [{ extra_content: { google: { thought_signature: 'skip_thought_signature_validator' } } }] },
};

const spelling = ({ vendor }: Endpoint): Spelling => ({
  user: (content, afterTool) => [
    // Mistral refuses a user message straight after a tool result.
    ...(afterTool && vendor === 'mistral' ? [{ role: 'assistant', content: 'Noted.' }] : []),
    { role: 'user', content },
  ],
  tool: (content, id) => ({ role: 'tool', tool_call_id: id, content }),
  assistant(text, calls, opaque) {
    const extra = (opaque as ChatOpaque | null | undefined) ?? STAND_INS[vendor];
    const toolCalls = calls.map(({ id, ...called }, at) => ({
      ...extra?.calls?.[at],
      id,
      type: 'function',
      function: called,
    }));
    const content = /\S/.test(text) ? text : null;
    return [{ ...extra?.message, role: 'assistant', content, tool_calls: calls.length > 0 ? toolCalls : undefined }];
  },
});
