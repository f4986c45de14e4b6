import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { InvalidArgumentError, Option } from 'commander';
import type { LoopwrightWorker } from '../worker';

export interface HealthAddress {
  host: string;
  port: number;
}

export const healthOption = (): Option =>
  new Option('--health <[host:]port>', 'answer HTTP health checks, by default on 127.0.0.1').argParser(parseAddress);

function parseAddress(text: string): HealthAddress {
  const [, host = '127.0.0.1', port] = /^(?:\[?(.+?)\]?:)?(\d+)$/.exec(text) ?? [];
  if (Number(port) >= 1 && Number(port) <= 65_535) return { host, port: Number(port) };
  throw new InvalidArgumentError('Give a port such as 8081, or a host and port such as 0.0.0.0:8081.');
}

/**
 * Answers 200 while the worker takes tasks, and 503 once it drains. Outages of Temporal or the store do not count:
 * the worker waits them out, and a restart would only interrupt its writes.
 */
export async function serveHealth({ temporal }: LoopwrightWorker, { host, port }: HealthAddress): Promise<Server> {
  const server = createServer((_request, response) => {
    const state = temporal.getState();
    response.writeHead(state === 'RUNNING' ? 200 : 503, { 'content-type': 'text/plain' }).end(`${state}\n`);
  });
  await once(server.listen(port, host).unref(), 'listening');
  return server;
}
