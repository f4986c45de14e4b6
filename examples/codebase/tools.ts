import { defineTool, ToolError } from 'loopwright';
import { z } from 'zod';
import { type TestRun, Workspace } from './workspace';

const SHOWN_MATCHES = 6;
const path = z.string().describe('Relative to the root of the project');

/** The counts and the names of the failing tests. The whole log is one `read_artifact` away. */
export function testView({ passed, log }: TestRun): string {
  const lines = log.match(/^(not ok .*|# (pass|fail) \d+)$/gm);
  return `${passed ? 'Passed' : 'Failed'}\n${lines?.join('\n') ?? log.slice(0, 1000)}`;
}

export function codebaseTools(scratch: string) {
  const workspace = ({ runId }: { runId: string }) => new Workspace(scratch, runId);
  return {
    search_codebase: defineTool({
      description: 'Find the lines that contain a text, ignoring case',
      input: z.object({ text: z.string().min(1) }),
      effect: 'read',
      run: ({ text }, call) => search(workspace(call), text.toLowerCase()),
      view: (matches) => {
        const files = [...new Set(matches.map((match) => match.split(':')[0]))];
        return [`${matches.length} lines in [${files.join(', ')}]`, ...matches.slice(0, SHOWN_MATCHES)].join('\n');
      },
    }),
    read_file: defineTool({
      description: 'Read a file',
      input: z.object({ path }),
      effect: 'read',
      run: (input, call) => workspace(call).read(input.path),
    }),
    write_file: defineTool({
      description: 'Create or replace a file',
      input: z.object({ path, content: z.string() }),
      effect: 'write',
      idempotent: true,
      repeatable: true,
      run: (input, call) => workspace(call).write(input.path, input.content),
    }),
    edit_file: defineTool({
      description: 'Replace texts that each occur exactly once in a file. All edits apply, or none',
      input: z.object({ path, edits: z.array(z.object({ find: z.string().min(1), replace: z.string() })).min(1) }),
      effect: 'write',
      repeatable: true,
      run: async (input, call) => {
        const files = workspace(call);
        await files.write(input.path, input.edits.reduce(applyEdit, await files.read(input.path)));
      },
    }),
    run_tests: defineTool({
      description: "Run the project's tests",
      input: z.object({}),
      effect: 'read',
      timeout: '60s',
      run: (_, call) => workspace(call).test(call.signal),
      view: testView,
    }),
  };
}

async function search(workspace: Workspace, text: string): Promise<string[]> {
  const matches: string[] = [];
  for (const file of await workspace.files()) {
    for (const [at, line] of (await workspace.read(file)).split('\n').entries()) {
      if (line.toLowerCase().includes(text)) matches.push(`${file}:${at + 1}: ${line.trim()}`);
    }
  }
  return matches;
}

function applyEdit(content: string, { find, replace }: { find: string; replace: string }): string {
  const parts = content.split(find);
  if (parts.length !== 2) throw new ToolError(`${JSON.stringify(find)} occurs ${parts.length - 1} times, not once.`);
  return parts.join(replace);
}
