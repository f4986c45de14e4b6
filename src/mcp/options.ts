import { z } from 'zod';
import { options } from '../agents/check';
import type { ToolOptions } from '../agents/tool';
import { LoopwrightError } from '../errors';

/** A server that Loopwright starts, and speaks to over its standard input and output. */
export interface StdioServer {
  command: string;
  args?: string[];
  /** All that the server gets of the environment, beside basics such as `PATH` and `HOME`. */
  env?: Record<string, string | undefined>;
  cwd?: string;
}

/** A server on streamable HTTP. */
export interface HttpServer {
  url: string | URL;
  headers?: Record<string, string>;
}

const OVERRIDABLE = [
  'description',
  'effect',
  'needsApproval',
  'idempotent',
  'repeatable',
  'pollEvery',
  'timeout',
  'retries',
  'reconcile',
  'view',
] as const;

export type McpOverride = Partial<
  Pick<ToolOptions<Record<string, unknown>, string, unknown>, (typeof OVERRIDABLE)[number]>
>;

export type McpOptions = (StdioServer | HttpServer) & {
  /** Take the server's word for which tools only read. Otherwise every tool is a write that needs approval. */
  trustReadOnlyHints?: boolean;
  /** The tools to offer, by the server's names. Default: all. */
  only?: string[];
  /** Options of `defineTool`, by the server's name for the tool. */
  overrides?: Record<string, McpOverride>;
  /** Put before each name, to keep two servers' tools apart. */
  prefix?: string;
};

export function refuse(problem: string): never {
  throw new LoopwrightError('invalid_definition', `connectMcp: ${problem}`);
}

/** The values in an override are checked with the rest of the tool, when a worker starts. */
export function checkOptions(given: McpOptions): void {
  const shared = {
    trustReadOnlyHints: z.boolean(),
    only: z.array(z.string()),
    overrides: z.record(z.string(), options({}, Object.fromEntries(OVERRIDABLE.map((name) => [name, z.unknown()])))),
    prefix: z.string().regex(/^[\w-]{0,32}$/, 'must be up to 32 letters, digits, _ or -.'),
  };
  const url = z.coerce.string().pipe(z.url({ protocol: /^https?$/, error: 'must be like https://example.com/mcp.' }));
  const command = z.string('must name a program, unless url is given.').min(1);
  const schema =
    given && Object.hasOwn(given, 'url')
      ? options({ url }, { headers: z.record(z.string(), z.string()), ...shared })
      : options(
          { command },
          { args: z.array(z.string()), env: z.record(z.string(), z.string().optional()), cwd: z.string(), ...shared },
        );
  const issue = schema.safeParse(given).error?.issues.at(-1);
  if (issue) refuse(`${issue.path.join('.')} ${issue.message}`.trim());
}
