import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';

export interface RawRequest {
  path: string;
  headers: IncomingHttpHeaders;
  body: any;
}

/** A loopback server for replies that the scripted one is too well-behaved to give. */
export async function startRawServer(respond: (response: ServerResponse, request: RawRequest, index: number) => void) {
  const requests: RawRequest[] = [];
  const server = createServer(async (incoming, response) => {
    const body = JSON.parse(Buffer.concat(await incoming.toArray()).toString());
    const request = { path: incoming.url!, headers: incoming.headers, body };
    respond(response, request, requests.push(request) - 1);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests,
    async close() {
      server.close().closeAllConnections();
    },
  };
}

export const events = (...data: unknown[]) =>
  data.map((item) => `data: ${typeof item === 'string' ? item : JSON.stringify(item)}\n\n`).join('');

export const chunk = (delta: object, finish: string | null = null) => ({
  choices: [{ index: 0, delta, finish_reason: finish }],
});
