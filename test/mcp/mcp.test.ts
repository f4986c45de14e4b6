import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { defineAgent } from '../../src';
import { freePort } from '../../src/dev/process';
import { connectMcp, type McpOptions, type McpTool } from '../../src/mcp';
import { call, scriptedModel, testRunner } from '../../src/testing';
import { afterFile, eventually, pendingOf, scratchFolder, startApp } from '../support/harness';

const command = process.execPath;
const official = (name: string) => require.resolve(`@modelcontextprotocol/server-${name}/dist/index.js`);
const LEDGER = join(__dirname, 'ledger-server.mjs');

async function connect(options: McpOptions) {
  const connection = await connectMcp(options);
  afterFile(connection.close);
  return connection;
}

const run = async (tool: McpTool | undefined, input = {}, signal = new AbortController().signal) =>
  tool!.run(input, { signal, idempotencyKey: 'key', context: undefined, runId: 'run' });

function startProcess(args: string[], env = {}) {
  const child = spawn(command, args, { env, stdio: ['ignore', 'ignore', 'pipe'] });
  afterFile(() => child.kill('SIGKILL'));
  return child;
}

/** The test's own server, which can be killed. Over HTTP it must also be brought back; over stdio the product does. */
async function ledger(transport: 'stdio' | 'http', options: Partial<McpOptions> = {}) {
  const file = join(scratchFolder(), 'ledger');
  const port = await freePort();
  const notes = (word: string) =>
    (existsSync(file) ? readFileSync(file, 'utf8').split('\n') : []).filter((line) => line.startsWith(word));
  const revive = async () => {
    rmSync(`${file}.down`, { force: true });
    if (transport === 'stdio') return;
    const { pid } = startProcess([LEDGER, file, String(port)]);
    await eventually(() => notes('started').includes(`started ${pid}`));
  };
  const kill = () => {
    writeFileSync(`${file}.down`, '');
    process.kill(Number(notes('started').at(-1)!.split(' ')[1]), 'SIGKILL');
  };
  await revive();
  const url = `http://127.0.0.1:${port}/mcp`;
  const server =
    transport === 'stdio' ? { command, args: [LEDGER, file] } : { url, headers: { authorization: 'Bearer ledger' } };
  return { ...(await connect({ ...server, ...options })), notes, kill, revive, url };
}

describe('the official filesystem server', () => {
  const folder = realpathSync(scratchFolder());
  const server = { command, args: [official('filesystem'), folder] };

  test.concurrent('every tool is a write that needs approval, until its hints are trusted or overridden', async () => {
    const overrides = { list_directory: { effect: 'read' }, create_directory: { needsApproval: false } } as const;
    const { tools } = await connect({ ...server, overrides, prefix: 'fs_' });
    const { fs_list_directory, fs_create_directory, ...rest } = tools;
    expect(fs_list_directory).toMatchObject({ effect: 'read', needsApproval: false });
    expect(fs_create_directory).toMatchObject({ effect: 'write', needsApproval: false });
    expect(rest).toHaveProperty('fs_read_text_file');
    for (const tool of Object.values(rest)) expect(tool).toMatchObject({ effect: 'write', needsApproval: true });
  });

  test.concurrent('an agent reads a large file, is told of errors, and writes once approved', async () => {
    const { tools } = await connect({ ...server, trustReadOnlyHints: true });
    const [large, written] = [join(folder, 'large.txt'), join(folder, 'written.txt')];
    writeFileSync(large, `${'filler\n'.repeat(1_000_000)}needle`);
    const model = scriptedModel([
      call('read_text_file', { path: large, head: null }),
      call('read_text_file', { path: join(folder, 'absent.txt') }),
      call('write_file', { path: written, content: 5 }),
      call('write_file', { path: written, content: 'Hello' }),
      'Done',
    ]);
    const asked: unknown[] = [];
    const runner = testRunner({ clerk: defineAgent({ model, instructions: 'File things.', tools }) });
    const result = await runner.run('clerk', 'Go', {
      decide: ({ input }) => (asked.push(input), { decision: 'approve' }),
    });

    expect(result).toMatchObject({ status: 'ok', effects: [{ tool: 'write_file', outcome: 'done' }] });
    expect(asked).toEqual([{ path: written, content: 'Hello' }]);
    expect(readFileSync(written, 'utf8')).toBe('Hello');
    const [preview, missing, invalid] = model.requests
      .slice(1)
      .map(({ messages }) => messages.findLast(({ role }) => role === 'tool')!.text);
    expect(preview).toContain('needle');
    expect(preview!.length).toBeLessThan(9_000);
    expect(missing).toContain('ENOENT');
    expect(invalid).toContain('content must be string');
    const spec = model.requests[0]!.tools.find(({ name }) => name === 'write_file');
    expect(spec!.parameters).toMatchObject({ type: 'object', required: ['path', 'content'] });
  });
});

describe('the official "everything" server', () => {
  async function overHttp() {
    const port = await freePort();
    const preload = ['--require', join(__dirname, 'loopback-only.cjs')];
    await once(
      startProcess([...preload, official('everything'), 'streamableHttp'], { PORT: String(port) }).stderr,
      'data',
    );
    return { url: `http://127.0.0.1:${port}/mcp` };
  }

  test.concurrent.each(['stdio', 'http'])('gives text for every kind of result over %s', async (transport) => {
    const server = transport === 'http' ? await overHttp() : { command, args: [official('everything')] };
    const { tools } = await connect({ ...server, trustReadOnlyHints: true });
    expect(() => testRunner({ all: defineAgent({ model: scriptedModel([]), instructions: '', tools }) })).not.toThrow();
    expect(await run(tools['get-sum'], { a: 20, b: 22 })).toContain('42');
    expect(await run(tools['get-tiny-image'])).toMatch(/\[image\/png, \d+ bytes, not shown\]/);
    expect(await run(tools['get-resource-links'], { count: 1 })).toMatch(/\[link: .*:\/\//);
    expect(await run(tools['get-resource-reference'], { resourceType: 'Text' })).toMatch(
      /\[resource: \S+\]\nResource 1/,
    );
    expect(await run(tools['get-resource-reference'], { resourceType: 'Blob' })).toContain('not shown');
    expect(JSON.parse(await run(tools['get-structured-content'], { location: 'Chicago' }))).toHaveProperty(
      'temperature',
    );
    await expect(run(tools['get-sum'], { a: 'x' })).rejects.toMatchObject({ name: 'ToolError', retryable: false });
  });

  test.concurrent(
    "a server sees only the environment that it is given, and lets its client's process exit",
    async () => {
      const options = { command, args: [official('everything')], only: ['get-env'], env: { GIVEN: 'yes' } };
      const program = `require('loopwright/mcp').connectMcp(${JSON.stringify(options)})
      .then(({ tools }) => Object.values(tools).map((tool) => tool.run({}, {}).then(console.log)))`;
      const env = { PATH: process.env.PATH, OPENAI_API_KEY: 'private', DATABASE_URL: 'private' };
      const { stdout } = await promisify(execFile)(command, ['-e', program], { env, cwd: __dirname });
      expect(JSON.parse(stdout)).toEqual({ PATH: process.env.PATH, GIVEN: 'yes' });
    },
  );
});

describe.each(['stdio', 'http'] as const)('a server on %s', (transport) => {
  test.concurrent('has its pages joined, its names made safe, and its errors sorted', async () => {
    const { tools, notes, close } = await ledger(transport);
    expect(Object.keys(tools).join(' ')).toMatch(/^a_b a_b_\w{8} a_b_\w{8} c_d pay x{55}_\w{8}$/);
    for (const tool of Object.values(tools)) expect(await run(tool)).toBe('{"key":"key"}');
    expect(new Set(notes('called')).size).toBe(6);

    await expect(run(tools.pay, { next: 'decline' })).rejects.toMatchObject({
      name: 'ToolError',
      message: 'No such account',
    });
    await expect(run(tools.pay, { next: 'throw' })).rejects.not.toMatchObject({ name: 'ToolError' });

    const controller = new AbortController();
    const hanging = run(tools.pay, { next: 'hang' }, controller.signal).catch(() => 'stopped');
    await eventually(() => notes('called').length === 8);
    controller.abort();
    expect(await hanging).toBe('stopped');
    await eventually(() => notes('cancelled').length === 1);

    await close();
    await expect(run(tools.pay)).rejects.toMatchObject({ name: 'ToolError', retryable: false });
  });

  test.concurrent('that is down gives a retryable error, and is used again once it is back', async () => {
    const { tools, notes, kill, revive } = await ledger(transport, { overrides: { a_b: { effect: 'read' } } });
    kill();
    await expect(run(tools.pay)).rejects.toMatchObject({ name: 'ToolError', retryable: true });
    await revive();
    await Promise.all([run(tools.pay), run(tools.pay), run(tools.a_b)]);
    expect(notes('called')).toHaveLength(3);
    expect(notes('started')).toHaveLength(2);
  });

  const payer = (tools: Record<string, McpTool>, input: object) =>
    startApp({
      script: ({ index }) => (index === 0 ? call('pay', input) : 'Paid'),
      agents: (model) => ({ payer: defineAgent({ model, instructions: 'Pay.', tools }) }),
    });

  test.concurrent('killed while a write awaits approval is reconnected, and the write runs once', async () => {
    const { tools, notes, kill, revive } = await ledger(transport);
    await using app = await payer(tools, { amount: 5 });
    const started = await app.start();
    const [request] = await pendingOf(started);
    kill();
    await revive();
    await started.approve(request.requestId, { by: 'on-call' });
    expect(await started.result()).toMatchObject({
      status: 'ok',
      effects: [{ outcome: 'done' }],
      usage: { retries: 0 },
    });
    expect(notes('called')).toEqual(['called pay']);
  });

  test.concurrent('killed in the middle of a write leaves it unknown, and never repeats it', async () => {
    const { tools, notes, kill, revive } = await ledger(transport, {
      overrides: { pay: { needsApproval: false, timeout: '10m' } },
    });
    await using app = await payer(tools, { next: 'hang' });
    const started = await app.start();
    await eventually(() => notes('called').length);
    kill();
    await revive();
    expect(await started.result()).toMatchObject({ reason: 'effect_unknown', effects: [{ outcome: 'unknown' }] });
    expect(notes('called')).toEqual(['called pay']);
  });
});

describe('mistakes', () => {
  test.each([
    [{}, /command must name a program, unless url is given/],
    [{ url: 'localhost:1' }, /url must be like https/],
    [{ url: 'http://localhost', command: 'x' }, /has no option "command"/],
    [{ command: 'x', trustHints: true }, /has no option "trustHints".*trustReadOnlyHints/],
    [{ command: 'x', overrides: { pay: { approval: false } } }, /overrides.pay has no option "approval"/],
    [{ command: join(__dirname, 'absent') }, /could not list the tools of ".*absent" \(ENOENT\)/],
  ])('%# is named', async (options, message) => {
    await expect(connectMcp(options as any)).rejects.toThrow(message);
  });

  test.concurrent('a tool that the server lacks, or a wrong credential, is named', async () => {
    const { url } = await ledger('http');
    const headers = { authorization: 'Bearer ledger' };
    await expect(connectMcp({ url, headers, overrides: { pey: {} } })).rejects.toThrow(/no tool "pey". It has pay, /);
    await expect(connectMcp({ url: `${url}?key=private` })).rejects.toThrow(/of http:\/\/127.0.0.1:\d+ \(HTTP 401\)/);
  });
});
