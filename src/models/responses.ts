import type { Endpoint } from './endpoint';
import { byIdentity, byText } from './memo';
import type { JsonSchema, ModelCall } from './model';
import { fieldsOf, listOf, type Fields, type Protocol } from './reply';
import { ResponsesReader } from './responses-reader';
import { commonFields, encode, encodeBody, schemaFor, toolsEncoder, transcriptEncoder, type Spelling } from './wire';

/** The Responses API, used statelessly: the provider stores nothing and gets its reasoning back encrypted. */
export function responsesProtocol(endpoint: Endpoint): Protocol {
  const transcript = transcriptEncoder(endpoint, spelling);
  // Left out, `strict` would default to true here.
  const tools = toolsEncoder(endpoint, (tool, strict) => ({ type: 'function', ...tool, strict }));
  const text = byIdentity((output: JsonSchema) => {
    const format = { type: 'json_schema', name: 'answer', ...schemaFor(endpoint, output) };
    return encode({ ...fieldsOf(endpoint.params.text), format });
  });
  const instructions = byText(encode);
  const alsoIncluded = [endpoint.params.include ?? []].flat();
  // Models from before reasoning refuse to be asked for it.
  const reasons = !/^(ft:)?(chat)?gpt-[34]/.test(endpoint.model);
  const include = [...new Set([...alsoIncluded, ...(reasons ? ['reasoning.encrypted_content'] : [])])];
  return {
    path: '/responses',
    read: (draft) => new ResponsesReader(draft),
    encode(request) {
      const fields = {
        ...commonFields(endpoint, request),
        max_output_tokens: request.maxOutputTokens,
        store: false,
        include,
        text: request.output ? undefined : endpoint.params.text,
      };
      return encodeBody(fields, {
        instructions: request.instructions ? instructions(request.instructions) : undefined,
        tools: tools(request.tools),
        text: request.output && text(request.output),
        input: transcript(request.messages),
      });
    },
  };
}

const spelling: Spelling = {
  user: (content) => [{ role: 'user', content }],
  tool: (output, id) => ({ type: 'function_call_output', call_id: id, output }),
  assistant(text, calls, opaque) {
    const items = listOf(opaque);
    // Reasoning is refused without the item that followed it, so the items go back all together or not at all.
    const intact = items.length > 0 && items.filter((item) => item.type === 'function_call').length === calls.length;
    if (intact) return refill(items, text, calls);
    return [...(/\S/.test(text) ? [{ role: 'assistant', content: text }] : []), ...calls.map(callItem)];
  },
};

const callItem = ({ id, ...called }: ModelCall): Fields => ({ type: 'function_call', call_id: id, ...called });

/** Items are kept without the text and arguments that the message holds, so that masking those takes effect. */
function refill(items: Fields[], text: string, calls: readonly ModelCall[]): Fields[] {
  const remaining = calls.map(callItem).reverse();
  return items.map((item) => {
    if (item.type === 'function_call') return { ...item, ...remaining.pop() };
    if (item.type !== 'message' || item.content) return item;
    return { ...item, content: [{ type: 'output_text', text, annotations: [] }] };
  });
}
