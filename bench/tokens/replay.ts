// Plays a recorded run through the product. The model's replies come from a loopback server, through the openai SDK,
// and the tools give the recorded results: no recorded command is ever run.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { type CompactionOptions, defineAgent, defineTool, openaiModel } from '../../src';
import type { AssistantMessage, Message, ModelCall, ToolSpec } from '../../src/models/model';
import { reply, type ScriptRequest, startModelServer, testRunner, type Turn } from '../../src/testing';
import type { Recording } from './recordings';
import { fillerFor, type Score, Scorer, sizeOf } from './score';

export interface Replay {
  name: string;
  success?: boolean;
  /** The tokens in the whole transcript, with instructions and tools. */
  length: number;
  steps: number;
  summaries: number;
  score: Score;
  /** The recorded steps, counted from 1, after which the progress rule warned or stopped. */
  warnedAt: number[];
  stoppedAt: number[];
}

const READS = /^(get|list|search|find|look|read|open|view|glob|grep|think|calculate)/i;
const SHELLS_AND_EDITORS = /bash|shell|terminal|command|exec|run|python|edit|write|patch|replace|create|insert/i;

/** Recordings do not say what a tool does, so it is declared as its name suggests. */
const effectOf = (name: string) =>
  READS.test(name)
    ? { effect: 'read' as const }
    : { effect: 'write' as const, repeatable: SHELLS_AND_EDITORS.test(name) };

const LIFTED = { steps: Infinity, tokens: Infinity, time: Infinity, retries: Infinity };

export async function replay(recording: Recording, compaction: CompactionOptions = {}): Promise<Replay> {
  const { name, success, instructions, messages } = recording;
  const player = new Player(recording);
  const server = await startModelServer((request) => player.answer(request), { record: false });
  const model = openaiModel('recorded', { baseURL: server.url, apiKey: 'none' });
  const tools = Object.fromEntries(recording.tools.map((spec) => [spec.name, recordedTool(spec, player)]));
  const stalls = { warn: [] as number[], stop: [] as number[] };
  let summaries = 0;
  try {
    const runner = testRunner({ recorded: defineAgent({ model, instructions, tools, compaction, budget: LIFTED }) });
    for (let after: string | undefined; !player.finished;) {
      const before = player.steps;
      const result = await runner.run('recorded', player.nextTurn(), { after });
      if (result.status === 'failed' || player.steps === before)
        throw new Error(`the run broke off: ${JSON.stringify(result).slice(0, 300)}`);
      for (const event of result.events) {
        if (event.type === 'progress_stalled') stalls[event.decision].push(before + event.step);
        if (event.type === 'model_replied' && event.purpose === 'summary') summaries++;
      }
      after = result.id;
    }
  } finally {
    await server.close();
  }
  const length = sizeOf({ instructions, tools: recording.tools, messages });
  const { steps, score } = player;
  return { name, success, length, steps, summaries, score, warnedAt: stalls.warn, stoppedAt: stalls.stop };
}

const recordedTool = ({ name, description, parameters }: ToolSpec, player: Player) =>
  defineTool({
    description: description || name,
    // The model is shown the recorded schema, but what the real tool accepted is accepted here.
    input: z.looseObject({}).meta(parameters),
    ...effectOf(name),
    run: (input) => player.resultOf(name, input),
  });

/** Keeps the place in a recording, and scores each request against the transcript up to there. */
class Player {
  steps = 0;
  #at = 0;
  #results: { call: ModelCall; text: string }[] = [];
  readonly #scorer = new Scorer();

  constructor(private readonly recording: Recording) {}

  get score(): Score {
    return this.#scorer.score;
  }

  get finished(): boolean {
    return this.recording.messages.findLastIndex((message) => message.role === 'assistant') < this.#at;
  }

  /** What the user said next. A run that the product stopped is carried on, so every recorded step is counted. */
  nextTurn(): string {
    const said = this.#takeWhile((message) => message.role !== 'assistant').map((message) => message.text);
    return said.join('\n\n').trim() || 'Go on.';
  }

  answer(request: ScriptRequest): Turn {
    if (request.toolChoice === 'none') {
      this.#scorer.extra(request);
      return fillerFor(request);
    }
    const recorded = this.recording.messages[this.#at];
    // The recording ends here, or its user broke in: this request has no counterpart, and only ends the turn.
    if (recorded?.role !== 'assistant') return 'Stopped.';
    this.#step(recorded, request);
    const calls = recorded.calls.map(({ id, ...call }) => ({ kind: 'call' as const, ...call, id: id || undefined }));
    return calls.length > 0 ? reply(calls, { text: recorded.text }) : recorded.text;
  }

  resultOf(tool: string, input: unknown): string {
    const at = this.#results.findIndex(({ call }) => call.name === tool && isDeepStrictEqual(inputOf(call), input));
    return at < 0 ? '' : (this.#results.splice(at, 1)[0]?.text ?? '');
  }

  #step(recorded: AssistantMessage, request: ScriptRequest): void {
    const { instructions, tools: own, messages } = this.recording;
    const tools = request.tools.filter(({ name }) => own.some((tool) => tool.name === name));
    this.#scorer.step(recorded, { instructions, tools, messages: messages.slice(0, this.#at++) }, request);
    this.steps++;
    const results = this.#takeWhile((message) => message.role === 'tool');
    this.#results = recorded.calls.map((call, at) => ({ call, text: results[at]?.text ?? '' }));
  }

  #takeWhile(test: (message: Message) => boolean): Message[] {
    const rest = this.recording.messages.slice(this.#at);
    const end = rest.findIndex((message) => !test(message));
    const taken = end < 0 ? rest : rest.slice(0, end);
    this.#at += taken.length;
    return taken;
  }
}

function inputOf(call: ModelCall): unknown {
  try {
    return JSON.parse(call.arguments || '{}');
  } catch {
    return undefined;
  }
}
