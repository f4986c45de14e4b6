// An MCP server for what the official ones never do: paged lists, odd names, and a write that can be interrupted.
// It appends a line to the file named in its arguments for each thing that happens. With a port it speaks HTTP.
import { appendFileSync, existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { CallToolRequestSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';

const [file, port] = process.argv.slice(2);
if (existsSync(`${file}.down`)) process.exit(1);
const note = (line) => appendFileSync(file, `${line}\n`);

const inputSchema = {
  type: 'object',
  properties: { amount: { $ref: '#/$defs/amount' }, next: { enum: ['hang', 'throw', 'decline'] } },
  $defs: { amount: { type: 'integer' } },
};
const outputSchema = { type: 'object', required: ['never'] };
const tools = ['pay', 'a.b', 'a/b', 'a_b', 'c d', 'x'.repeat(80)].map((name) => ({ name, inputSchema, outputSchema }));

async function serve(transport) {
  const server = new Server({ name: 'ledger', version: '1' }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
    const at = Number(params?.cursor ?? 0);
    return { tools: tools.slice(at, at + 2), nextCursor: at + 2 < tools.length ? String(at + 2) : undefined };
  });
  server.setRequestHandler(CallToolRequestSchema, async ({ params }, { signal }) => {
    const { next } = params.arguments;
    if (next === 'decline') throw Object.assign(new Error('No such account'), { code: -32602 });
    note(`called ${params.name}`);
    if (next === 'throw') throw new Error('Broke halfway');
    if (next === 'hang')
      await new Promise((resolve) => signal.addEventListener('abort', () => resolve(note('cancelled'))));
    return { content: [], structuredContent: { key: params._meta?.['loopwright/idempotencyKey'] } };
  });
  await server.connect(transport);
  return transport;
}

if (port) {
  const sessions = new Map();
  const open = async () => {
    const id = crypto.randomUUID();
    sessions.set(id, await serve(new StreamableHTTPServerTransport({ sessionIdGenerator: () => id })));
    return id;
  };
  createServer(async (request, response) => {
    if (request.headers.authorization !== 'Bearer ledger') return response.writeHead(401).end();
    const transport = sessions.get(request.headers['mcp-session-id'] ?? (await open()));
    return transport ? transport.handleRequest(request, response) : response.writeHead(404).end();
  }).listen(Number(port), '127.0.0.1', () => note(`started ${process.pid}`));
} else {
  await serve(new StdioServerTransport());
  note(`started ${process.pid}`);
}
