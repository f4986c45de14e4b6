/* oxlint-disable jest/no-standalone-expect -- `scenario` makes the tests */
import { z } from 'zod';
import { defineAgent, defineTool, openaiModel } from '../../src';
import { answer, call, fault, reply, type Script, startModelServer } from '../../src/testing';
import { createWorker } from '../../src/worker';
import { afterFile, CACHE_MODES, startApp } from '../support/harness';
import { chunk, events, startRawServer } from '../support/raw-server';
import { contentsOf, type Recording, recordings, replay } from '../support/recordings';

/** Gives an agent's options, and the check to make once a worker has that agent. */
type Case = () => Promise<[object, (run: (options?: object) => Promise<any>) => Promise<void>]>;
type Server = { url: string; close(): Promise<void> };

describe.each(CACHE_MODES)('providers in whole runs, cache $cache', ({ temporal }) => {
  // The cases mostly wait on timers, so they all run at once, on one worker.
  const cases: { define: Case; outcome?: Promise<void> }[] = [];
  beforeAll(async () => {
    const defined = await Promise.all(cases.map(({ define }) => define()));
    const agents = Object.fromEntries(
      defined.map(([options], at) => [`agent${at}`, defineAgent({ instructions: 'Help.', ...(options as any) })]),
    );
    const app = await startApp({ agents: () => agents, temporal });
    afterFile(app[Symbol.asyncDispose]);
    defined.forEach(([, check], at) => {
      cases[at]!.outcome = check(async (options) => {
        const run = await (app.client as any).start(`agent${at}`, 'Go', options);
        return { id: run.id, ...(await run.result()) };
      });
      cases[at]!.outcome.catch(() => {});
    });
  });

  function scenario(title: string, define: Case) {
    const at = cases.push({ define }) - 1;
    test(`${title}`, () => expect(cases[at]!.outcome).resolves.toBeUndefined());
  }

  async function served<S extends Server>(starting: Promise<S>, api: 'chat' | 'responses' = 'chat', options = {}) {
    const server = await starting;
    afterFile(server.close);
    return { ...server, model: openaiModel('gpt-5-mini', { baseURL: server.url, api, ...options }) };
  }
  const scripted = (script: Script, api?: 'chat' | 'responses', options?: object) =>
    served(startModelServer(script), api, options);

  function recorder(input: z.ZodType = z.object({ id: z.number().optional() })) {
    const inputs: unknown[] = [];
    return {
      inputs,
      look: defineTool({ description: 'Look', input, effect: 'read', run: (value) => `seen ${inputs.push(value)}` }),
    };
  }
  const lastText = (request: any) => request.messages.findLast((message: any) => message.role === 'tool').text;

  for (const name of recordings.names) {
    const recording: Recording = recordings.read(name);
    if (recording.exchanges.length > 1) scenario(`E1: ${name}`, () => recorded(recording));
  }

  async function recorded({ api, exchanges }: Recording): ReturnType<Case> {
    // Some recordings end on a call, so an answer is added.
    const closing = {
      status: 200,
      contentType: 'text/event-stream',
      response: events(chunk({ content: 'Done' }, 'stop')),
    };
    const all = contentsOf(api, exchanges.at(-1)!).calls.length > 0 ? [...exchanges, closing] : exchanges;
    const replies = all.map((exchange) => ({
      ...contentsOf(api, exchange),
      refusedCall: /tool_use_failed/.test(JSON.stringify(exchange.response)),
    }));
    const calls = replies.flatMap((each) => each.calls).map((made) => [made.name, JSON.parse(made.arguments)]);
    const offered = exchanges.flatMap(({ request }) => request?.tools ?? []).map((tool) => tool.function ?? tool);
    const ran: unknown[] = [];
    const tools = Object.fromEntries(
      calls.map(([name]) => {
        const { parameters = { type: 'object' } } = offered.find((tool) => tool.name === name) ?? {};
        const input = z.fromJSONSchema(parameters);
        return [
          name,
          defineTool({ description: name, input, effect: 'read', run: (value) => `result ${ran.push([name, value])}` }),
        ];
      }),
    );
    const { model, requests } = await served(replay({ api, exchanges: all }), api);
    return [
      { model, tools },
      async (run) => {
        let [after, tokens]: [string | undefined, number] = [undefined, 0];
        for (const { calls: made, failed, refusedCall, text, usage } of replies) {
          tokens += usage?.total_tokens || Number.NaN;
          if (made.length > 0 || refusedCall) continue;
          const result = await run({ after });
          expect(result).toMatchObject(
            failed ? { status: 'failed', reason: 'model_error' } : { status: 'ok', output: text },
          );
          if (tokens) expect(result.usage.inputTokens + result.usage.outputTokens).toBe(tokens);
          [after, tokens] = [result.id, 0];
        }
        expect(ran).toHaveLength(calls.length);
        expect(ran).toEqual(expect.arrayContaining(calls));
        expect(requests).toHaveLength(all.length);
        const { messages, input = messages } = requests.at(-1)!.body;
        const echoes = replies.slice(0, -1).flatMap((each) => (each.failed ? [] : each.echoes));
        expect(input).toEqual(expect.arrayContaining(echoes.map((echo) => expect.objectContaining(echo))));
      },
    ];
  }

  for (const api of ['chat', 'responses'] as const) {
    for (const name of ['server_error', 'reset', 'cut_stream', 'error_in_stream'] as const) {
      scenario(`E2: ${name} on ${api} is retried within the budget, then model_unavailable`, async () => {
        const script = [fault(name), 'Hi', fault(name), fault(name)];
        const { model, assertDone } = await scripted(script, api);
        return [
          { model, budget: { retries: 1 } },
          async (run) => {
            expect(await run()).toMatchObject({ status: 'ok', output: 'Hi', usage: { retries: 1, steps: 1 } });
            expect(await run()).toMatchObject({
              status: 'incomplete',
              reason: 'model_unavailable',
              usage: { retries: 1 },
            });
            assertDone();
          },
        ];
      });
    }
  }

  scenario('E2: a stalled stream is given up and retried', async () => {
    const { model, requests } = await scripted(({ index }) => (index === 0 ? fault('stall') : 'Hi'), 'chat', {
      idleTimeout: '3s',
    });
    return [
      { model },
      async (run) => {
        expect(await run()).toMatchObject({ status: 'ok', output: 'Hi' });
        expect(requests[0]!.aborted).toBe(true);
      },
    ];
  });

  scenario('E2: Retry-After is honoured', async () => {
    const times: number[] = [];
    const { model } = await scripted(() => (times.push(Date.now()) === 1 ? fault(429, { retryAfterMs: 2_000 }) : 'Hi'));
    return [
      { model },
      async (run) => {
        expect(await run()).toMatchObject({ status: 'ok' });
        expect(times[1]! - times[0]!).toBeGreaterThanOrEqual(2_000);
      },
    ];
  });

  scenario("E2: an outage moves to the fallback, which sees none of the first provider's opaque fields", async () => {
    const output = [
      { type: 'reasoning', id: 'rs_PRIVATE', encrypted_content: 'PRIVATE' },
      { type: 'function_call', id: 'fc_PRIVATE', call_id: 'PRIVATE:0', name: 'look', arguments: '{}' },
    ];
    const first = await served(
      startRawServer((response, _, index) =>
        index === 0 ? response.end(JSON.stringify({ output })) : response.writeHead(500).end(),
      ),
      'responses',
    );
    const second = await scripted(['Hi']);
    const { look, inputs } = recorder();
    return [
      { model: first.model, fallback: second.model, tools: { look } },
      async (run) => {
        expect(await run()).toMatchObject({ status: 'ok', output: 'Hi' });
        expect(inputs).toHaveLength(1);
        expect(first.requests.length).toBeGreaterThan(2);
        expect(first.requests[1]!.body.input).toContainEqual(output[0]);
        expect(lastText(second.requests[0])).toContain('seen 1');
        expect(JSON.stringify(second.requests)).not.toContain('PRIVATE');
      },
    ];
  });

  scenario('E2: when the fallback is down too, the model is unavailable', async () => {
    const [first, second] = [await scripted(() => fault(500)), await scripted(() => fault('reset'))];
    return [
      { model: first.model, fallback: [second.model], budget: { retries: 3 } },
      async (run) => {
        expect(await run()).toMatchObject({ reason: 'model_unavailable', usage: { retries: 3 } });
        expect([first.requests.length, second.requests.length]).toEqual([3, 2]);
      },
    ];
  });

  for (const [name, cause] of [
    ['quota', /quota/],
    ['bad_key', /API key/],
  ] as const) {
    scenario(`E3: ${name} is asked once and named, and the run can be carried on`, async () => {
      const { model, requests } = await scripted([call('look'), fault(name), 'Hi']);
      const { look, inputs } = recorder();
      return [
        { model, tools: { look } },
        async (run) => {
          const stopped = await run();
          expect(stopped).toMatchObject({ status: 'incomplete', reason: 'model_unavailable', usage: { retries: 0 } });
          expect([...stopped.missing, stopped.nextStep].join()).toMatch(cause);
          expect(requests).toHaveLength(2);
          expect(await run({ after: stopped.id })).toMatchObject({ status: 'ok', output: 'Hi' });
          expect([inputs.length, lastText(requests[2])]).toEqual([1, expect.stringContaining('seen 1')]);
        },
      ];
    });

    scenario(`E3: ${name} goes straight to the fallback`, async () => {
      const [first, second] = [await scripted([fault(name)]), await scripted([call('look'), 'Hi'], 'responses')];
      return [
        { model: first.model, fallback: second.model, tools: { look: recorder().look } },
        async (run) => {
          expect(await run()).toMatchObject({ status: 'ok', usage: { retries: 0 } });
          for (const server of [first, second]) server.assertDone();
        },
      ];
    });
  }

  scenario('E5: broken or mistyped arguments go back naming the field, and poison nothing', async () => {
    const server = await scripted([call('look', '{"id":'), call('look', { id: 'x' }), call('look', ''), 'Hi']);
    const { look, inputs } = recorder();
    return [
      { model: server.model, tools: { look } },
      async (run) => {
        expect(await run()).toMatchObject({ status: 'ok' });
        expect(inputs).toEqual([{}]);
        for (const request of server.requests.slice(1, 3)) expect(lastText(request)).toMatch(/\bid\b/);
        server.assertDone();
      },
    ];
  });

  scenario('E5, E6: arguments as an object work, and content decides over the finish reason', async () => {
    const replies = [
      chunk({ tool_calls: [{ function: { name: 'look', arguments: { id: 7 } } }] }, 'stop'),
      chunk({ content: 'Hi' }, 'tool_calls'),
    ];
    const { model } = await served(startRawServer((response, _, index) => response.end(events(replies[index]))));
    const { look, inputs } = recorder();
    return [
      { model, tools: { look } },
      async (run) => {
        expect(await run()).toMatchObject({ status: 'ok', output: 'Hi' });
        expect(inputs).toEqual([{ id: 7 }]);
      },
    ];
  });

  for (const api of ['chat', 'responses'] as const) {
    scenario(`E6: a cut reply on ${api} runs nothing, and empty replies are retried within the budget`, async () => {
      const cut = reply([call('look', { id: 1 }), call('look', '{"id')], { finish: 'cut' });
      const server = await scripted(({ index }) => (index === 0 ? cut : fault('empty')), api);
      const { look, inputs } = recorder();
      return [
        { model: server.model, tools: { look }, budget: { retries: 2 } },
        async (run) => {
          expect(await run()).toMatchObject({ status: 'incomplete', usage: { retries: 2, toolCalls: 0 } });
          expect(inputs).toEqual([]);
          expect(server.requests.filter(({ toolChoice }) => toolChoice === 'auto')).toHaveLength(3);
          server.assertDone();
        },
      ];
    });
  }

  for (const usage of [null, { inputTokens: 0, outputTokens: 0 }]) {
    scenario(`E7: with usage ${JSON.stringify(usage)} the budget still holds`, async () => {
      const text = 'Still looking. '.repeat(100);
      const { model, requests } = await scripted(({ index, toolChoice }) =>
        toolChoice === 'none' ? reply('Stopped', { usage }) : reply(call('look', { id: index }), { text, usage }),
      );
      return [
        { model, tools: { look: recorder().look }, budget: { tokens: 10_000 } },
        async (run) => {
          const result = await run();
          expect(result).toMatchObject({ reason: 'budget', limit: 'tokens' });
          expect(requests.length).toBeGreaterThan(2);
          expect(result.usage.inputTokens).toBeGreaterThan(JSON.stringify(requests.map(({ body }) => body)).length / 4);
          expect(result.usage.outputTokens).toBeGreaterThan(text.length / 4);
          expect(result.usage.inputTokens + result.usage.outputTokens).toBeLessThanOrEqual(10_000);
        },
      ];
    });
  }

  for (const [kind, absent] of [
    ['lax', {}],
    ['strict', { note: null, limit: null }],
  ] as const) {
    scenario(`E8: optional, default, union, record and transform work on a ${kind} server`, async () => {
      const shape = z.object({
        note: z.string().optional(),
        limit: z.int().default(10),
        id: z.union([z.string(), z.number()]),
        tags: z.record(z.string(), z.boolean()),
        size: z.string().transform(Number),
      });
      const written = { ...absent, id: 7, tags: { new: true }, size: '3' };
      const { model } = await scripted([call('look', written), answer(written)], kind === 'lax' ? 'chat' : 'responses');
      const { look, inputs } = recorder(shape);
      return [
        { model, tools: { look }, output: shape },
        async (run) => {
          const value = { limit: 10, id: 7, tags: { new: true }, size: 3 };
          expect((await run()).output).toEqual(value);
          expect(inputs).toEqual([value]);
        },
      ];
    });
  }
});

test('E8: a schema that cannot work is refused at start-up, naming the tool', async () => {
  const book = defineTool({
    description: 'Book',
    input: z.object({ on: z.date() }),
    effect: 'write',
    run: () => 'Booked',
  });
  const agents = { desk: defineAgent({ model: openaiModel('gpt-5-mini'), instructions: 'Help.', tools: { book } }) };
  await expect(createWorker({ agents })).rejects.toThrow(
    /"desk", tools.book.input: field "on" has type date.*z.iso.datetime/,
  );
});
