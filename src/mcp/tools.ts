import { createHash } from 'node:crypto';
import type { CallToolResult, JsonSchemaType, Tool as Listed } from '@modelcontextprotocol/client';
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/client/validators/ajv';
import { z } from 'zod';
import { defineTool, type Tool, ToolError } from '../agents/tool';
import { toMs } from '../loop/budget';
import { byIdentity } from '../models/memo';
import { clip, isRecord } from '../text';
import type { Connection } from './connection';
import type { McpOptions } from './options';

export type McpTool = Tool<Record<string, unknown>, string>;

const MAX_NAME = 64;
const MAX_REACH_MS = 30_000;

/** Tools by names that every provider takes. A name does not depend on the order of the server's list. */
export function toTools(listed: Listed[], connection: Connection, options: McpOptions): Record<string, McpTool> {
  const { prefix = '' } = options;
  const named = listed.map((tool) => ({ tool, safe: prefix + tool.name.replace(/[^\w-]/g, '_') }));
  const uses = new Map<string, number>();
  for (const { safe } of named) uses.set(safe, (uses.get(safe) ?? 0) + 1);
  const entries = named.map(({ tool, safe }): [string, McpTool] => {
    const fits = safe !== '' && safe.length <= MAX_NAME && (uses.get(safe) === 1 || safe === prefix + tool.name);
    const digest = createHash('sha256').update(tool.name).digest('hex').slice(0, 8);
    return [fits ? safe : `${safe.slice(0, MAX_NAME - 9)}_${digest}`, toTool(tool, connection, options)];
  });
  // Every worker then sends the same prefix, which the provider can cache.
  return Object.fromEntries(entries.sort(([a], [b]) => (a < b ? -1 : 1)));
}

function toTool(listed: Listed, connection: Connection, { trustReadOnlyHints, overrides = {} }: McpOptions): McpTool {
  const { name } = listed;
  const override = (Object.hasOwn(overrides, name) && overrides[name]) || {};
  const effect =
    override.effect ?? (trustReadOnlyHints && listed.annotations?.readOnlyHint === true ? 'read' : 'write');
  const write = effect === 'write';
  const reachMs = Math.min(MAX_REACH_MS, override.timeout === undefined ? Infinity : toMs(override.timeout) / 2);
  return defineTool({
    ...override,
    description: override.description ?? (listed.description?.trim() || listed.title?.trim() || `The tool ${name}`),
    input: inputOf(listed),
    effect,
    needsApproval: override.needsApproval ?? write,
    async run(input, { signal, idempotencyKey }) {
      const params = {
        name,
        arguments: input,
        ...(write && { _meta: { 'loopwright/idempotencyKey': idempotencyKey } }),
      };
      const result = await connection.call(listed, params, { write, signal, reachMs });
      if (result.isError) throw new ToolError(clip(textOf(result), 4_000) || 'The tool reported an error.');
      return textOf(result);
    },
  });
}

/** The model sees the server's own schema, and arguments are checked against it before anyone is asked to approve. */
function inputOf(listed: Listed): z.ZodType<Record<string, unknown>> {
  const { id: _id, $id: _uri, ...schema } = listed.inputSchema;
  return (z.unknown() as z.ZodType<Record<string, unknown>>)
    .superRefine((input, { addIssue }) => {
      const problem = isRecord(input) ? checkerFor(listed)?.(input).errorMessage : 'must be an object';
      if (problem) addIssue(problem.replaceAll(/\bdata(\/| )/g, ''));
    })
    .meta({ ...schema, properties: schema.properties ?? {} });
}

const checkerFor = byIdentity(({ inputSchema }: Listed) => {
  try {
    return new AjvJsonSchemaValidator().getValidator(inputSchema as JsonSchemaType);
  } catch {
    // The server still checks a schema that cannot be compiled here.
    return undefined;
  }
});

/** Models get text, so binary content is described. Long text is left whole: it becomes an artifact. */
function textOf({ content = [], structuredContent }: CallToolResult): string {
  const parts = content.map((part) => {
    if (part.type === 'text') return part.text;
    if (part.type === 'resource_link')
      return `[link: ${[part.name, part.uri, part.description].filter(Boolean).join(', ')}]`;
    if (part.type !== 'resource') return binary(part.mimeType, part.data);
    const { resource } = part;
    return `[resource: ${resource.uri}]\n${'text' in resource ? resource.text : binary(resource.mimeType, resource.blob)}`;
  });
  const structured = structuredContent !== undefined && !content.some((part) => part.type === 'text');
  return [...parts, ...(structured ? [JSON.stringify(structuredContent)] : [])].join('\n');
}

const binary = (type: string | undefined, base64: string): string =>
  `[${type ?? 'binary data'}, ${Buffer.byteLength(base64, 'base64')} bytes, not shown]`;
