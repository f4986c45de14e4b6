import { chunk, events, startRawServer } from './raw-server';
import { sharedData } from './shared-data';

export const recordings = sharedData('recordings');

export interface Exchange {
  request?: any;
  status: number;
  contentType: string;
  response: any;
}

export interface Recording {
  api: 'chat' | 'responses';
  exchanges: Exchange[];
}

/** Serves the exchanges in order. Plain replies are re-framed as streams unless `asRecorded`. */
export const replay = ({ api, exchanges }: Recording, { asRecorded = false } = {}) =>
  startRawServer((response, _request, index) => {
    const exchange = exchanges[index];
    if (!exchange) return void response.writeHead(400).end('The recording has no more replies.');
    const { status, contentType, response: body } = exchange;
    if (typeof body === 'string') response.writeHead(status, { 'content-type': contentType }).end(body);
    else if (asRecorded || status !== 200)
      response.writeHead(status, { 'content-type': contentType }).end(JSON.stringify(body));
    else
      response
        .writeHead(200, { 'content-type': 'text/event-stream' })
        .end(api === 'chat' ? asChunks(body) : asEvents(body));
  });

const halves = (text: string) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];

function asChunks({ choices: [{ message, finish_reason }], usage }: any) {
  const { content, tool_calls: calls, ...rest } = message;
  return events(
    chunk(rest),
    ...(typeof content === 'string' ? halves(content) : [content]).map((piece) => chunk({ content: piece })),
    ...(calls ?? []).flatMap((call: any, index: number) => [
      chunk({ tool_calls: [{ ...call, index, function: { name: call.function.name } }] }),
      ...halves(call.function.arguments).map((piece) =>
        chunk({ tool_calls: [{ index, function: { arguments: piece } }] }),
      ),
    ]),
    chunk({}, finish_reason),
    { choices: [], usage },
    '[DONE]',
  );
}

const asEvents = (response: any) =>
  events(...response.output.map((item: object) => ({ type: 'response.output_item.done', item })), {
    type: `response.${response.status}`,
    response: { ...response, output: [] },
  });

/** What a recorded reply holds, read naively and with no code from the product. */
export function contentsOf(api: Recording['api'], { response }: Exchange) {
  const parts: any[] =
    typeof response === 'string'
      ? [...response.matchAll(/^data: (\{.*)$/gm)].map((match) => JSON.parse(match[1]!))
      : [response];
  const usage = parts.map((part) => (part.response ?? part).usage).findLast(Boolean);
  const failed = parts.some((part) => part.error);
  if (api === 'responses') {
    const items: any[] =
      response.output ?? parts.filter((part) => part.type === 'response.output_item.done').map((part) => part.item);
    return {
      failed,
      usage,
      text: items
        .flatMap((item) => (item.type === 'message' ? item.content.map((part: any) => part.text) : []))
        .join(''),
      calls: items
        .filter((item) => item.call_id)
        .map((item) => ({ id: item.call_id, name: item.name, arguments: item.arguments })),
      echoes: items.flatMap((item): any[] =>
        item.type === 'reasoning' ? [item] : item.phase ? [{ id: item.id, phase: item.phase }] : [],
      ),
    };
  }
  const deltas = parts.flatMap((part) => part.choices ?? []).map((choice) => choice.delta ?? choice.message);
  const calls: { id: string; name: string; arguments: string }[] = [];
  for (const { id, function: called } of deltas.flatMap((delta) => delta.tool_calls ?? [])) {
    if (called.name) calls.push({ id, name: called.name, arguments: '' });
    calls.at(-1)!.arguments += called.arguments ?? '';
  }
  const joined = (key: string) => deltas.map((delta) => delta[key] ?? '').join('');
  return {
    failed,
    usage,
    text: deltas
      .flatMap((delta) => delta.content ?? [])
      .map((part) => (typeof part === 'string' ? part : (part.text ?? '')))
      .join(''),
    calls,
    echoes: [
      ...['reasoning', 'reasoning_content'].filter(joined).map((key) => ({ [key]: joined(key) })),
      ...deltas.filter((delta) => delta.extra_content).map(({ extra_content }) => ({ extra_content })),
    ],
  };
}
