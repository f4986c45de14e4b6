import type { Tool as Listed } from '@modelcontextprotocol/client';
import { LoopwrightError } from '../errors';
import { oneLine } from '../text';
import { causeOf, Connection } from './connection';
import { checkOptions, type McpOptions, refuse } from './options';
import { type McpTool, toTools } from './tools';

export type { HttpServer, McpOptions, McpOverride, StdioServer } from './options';
export type { McpTool } from './tools';

export interface McpConnection {
  /** Ordinary tools, for an agent's `tools`. */
  tools: Record<string, McpTool>;
  /** Ends the connection, and stops the server if it was started here. */
  close(): Promise<void>;
}

/** Connects to an MCP server and lists its tools. A connection that breaks later is made again at the next call. */
export async function connectMcp(options: McpOptions): Promise<McpConnection> {
  checkOptions(options);
  const connection = new Connection(options);
  try {
    const listed = await connection.listTools().catch((cause: unknown) => failToConnect(options, cause));
    return { tools: toTools(choose(listed, options), connection, options), close: () => connection.close() };
  } catch (error) {
    await connection.close();
    throw error;
  }
}

function failToConnect(options: McpOptions, cause: unknown): never {
  const [server, remedy] =
    'url' in options
      ? [new URL(options.url).origin, 'Check url and headers, and that the server is up.']
      : [`"${options.command}"`, 'Check command, args and env, and what the server printed.'];
  const message = `connectMcp: could not list the tools of ${server} (${causeOf(cause)}). ${remedy}`;
  throw new LoopwrightError('unreachable', message, { cause });
}

function choose(listed: Listed[], { only, overrides = {} }: McpOptions): Listed[] {
  // A tool that runs only as a background task cannot be called for its result.
  const callable = listed.filter((tool) => tool.execution?.taskSupport !== 'required');
  const byName = new Map(callable.map((tool) => [tool.name, tool]));
  const missing = [...(only ?? []), ...Object.keys(overrides)].find((name) => !byName.has(name));
  if (missing !== undefined) {
    refuse(`the server has no tool "${missing}". It has ${oneLine([...byName.keys()].join(', '), 2_000)}.`);
  }
  return [...byName.values()].filter((tool) => !only || only.includes(tool.name));
}
