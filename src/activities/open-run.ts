// The start of a run. It is part of the first model activity, which saves a hop.
import { priceRemedy, type ReadyAgent, type ReadyTool } from '../agents/catalog';
import { ToolError } from '../agents/tool';
import { describeError } from '../log';
import { combineLimits, readBudget, toMs } from '../loop/budget';
import type { Entry } from '../loop/context';
import type { Limits } from '../loop/state';
import type { Mishap, ModelTask, Settings } from '../loop/tasks';
import type { Known } from '../mask';
import { parseInput } from '../models/schema';
import { getObject, locate } from '../store/objects';
import { HOOK_TIMEOUT_MS, runBounded } from './deadline';
import { type Host, type Job, requireStore } from './host';
import { knownIn, latest, valuesIn, valuesInRequest } from './known';
import { begin, type Opening, type Transcript } from '../store/transcripts';

type Open = NonNullable<ModelTask['open']>;

export interface Opened {
  settings: Settings;
  transcript: Transcript;
  entries: Entry[];
}

const STALE = 'Tool results above are from earlier and may be out of date.';
const invalid = (message: string): Mishap => ({ kind: 'broken', reason: 'invalid_input', message });

export async function openRun(
  host: Host,
  job: Job,
  agent: ReadyAgent,
  key: string,
  open: Open,
): Promise<Opened | Mishap> {
  const { request, earlier, parent } = open;
  requireStore(host, earlier?.store ?? parent?.transcript.store);
  const settings = settingsFor(host, agent, open);
  const unpriced = settings.limits.usd !== undefined && agent.unpriced();
  if (unpriced) return invalid(`budget.usd ${priceRemedy(unpriced)}`);

  const inherited = parent && (await host.transcripts.load(parent.transcript.key, parent.transcript.head));
  const given = { input: request.input, context: (inherited?.opening ?? request).context ?? undefined };
  const parsed = await parseOpening(agent, given);
  if (typeof parsed === 'string') return invalid(parsed);
  // The earlier run may have been pruned while its transcript is still cached here.
  if (earlier?.head) await getObject(host.store, key, earlier.head);
  const previous = earlier?.head ? await host.transcripts.load(key, earlier.head) : undefined;
  const sensitive = [
    ...latest([inherited, previous].flatMap((other) => (other ? valuesIn(other) : []))),
    ...valuesInRequest(agent, given),
  ];
  const instructions = await instructionsFor(host, job, agent, parsed, knownIn(host, agent, undefined, sensitive));
  if (typeof instructions !== 'string') return instructions;

  const opening: Opening = {
    namespace: host.namespace,
    namespaceId: host.namespaceId,
    workflowId: job.runId,
    at: new Date().toISOString(),
    follows: earlier?.head && locate(key, earlier.head).run,
    parent: parent?.transcript.key,
    agent: agent.name,
    instructions,
    ...given,
    sensitive: sensitive.length > 0 ? sensitive : undefined,
  };
  const before = previous ?? begin(opening);
  const carried = await host.transcripts.resolve(key, before, earlier?.unsent ?? []);
  const hasResults = before.lastCall > 0 || carried.some((entry) => entry.kind === 'result');
  const goal = typeof parsed.input === 'string' ? parsed.input : JSON.stringify(request.input);
  return {
    settings,
    transcript: { ...before, opening, openingRef: undefined },
    entries: [
      ...carried,
      ...(hasResults ? [{ kind: 'notice', text: STALE } as const] : []),
      { kind: 'goal', text: goal },
    ],
  };
}

/** The input and context as user code gets them, or what is wrong with them. */
export async function parseOpening(
  { definition, tools }: ReadyAgent,
  given: Pick<Opening, 'input' | 'context'>,
): Promise<{ input: unknown; context: unknown } | string> {
  const parsed = { input: given.input, context: given.context };
  if (!definition.input && typeof given.input === 'string' && !given.input.trim())
    return 'input is empty. Say what the agent is to do.';
  for (const field of ['input', 'context'] as const) {
    const result = definition[field] && (await parseInput(definition[field], given[field]));
    if (result?.ok === false) return `${field} does not fit the agent's schema: ${result.error}`;
    if (result) parsed[field] = result.value;
  }
  for (const { name, definition: tool } of tools.values()) {
    const result = tool?.context && (await parseInput(tool.context, given.context));
    if (result?.ok === false) return `context does not have what the tool ${name} needs: ${result.error}`;
  }
  return parsed;
}

async function instructionsFor(
  host: Host,
  job: Job,
  agent: ReadyAgent,
  run: { input: unknown; context: unknown },
  known: Known,
) {
  const { instructions } = agent.definition;
  if (typeof instructions === 'string') return instructions;
  const ran = await runBounded(HOOK_TIMEOUT_MS, undefined, () => instructions(run.input, run.context));
  if ('value' in ran && typeof ran.value === 'string') return ran.value;
  const error = 'error' in ran ? describeError(ran.error, known) : 'It timed out or did not return text.';
  host.log.error({ runId: job.runId, agent: agent.name, error }, 'The instructions function failed');
  return invalid("The agent's instructions function failed on this input; the worker log has the cause.");
}

const DEFAULT_APPROVAL_TIMEOUT = '7d';

function settingsFor(host: Host, { definition, limits, fallbacks }: ReadyAgent, { request, parent }: Open): Settings {
  const { verify, plan, approvalTimeout = DEFAULT_APPROVAL_TIMEOUT } = definition;
  const timeout = toMs(approvalTimeout);
  return {
    limits: combineLimits(limits, readBudget(request.budget ?? {}) as Limits, parent?.share),
    store: host.storeId,
    approvalTimeoutMs: timeout === Infinity ? undefined : timeout,
    waits: (request.onIncomplete ?? definition.onIncomplete) === 'wait' || undefined,
    plans: plan || undefined,
    check: typeof verify === 'function' ? 'function' : verify ? 'critic' : plan ? 'plan' : undefined,
    fallbacks: fallbacks.length || undefined,
    escalates: definition.escalateTo && true,
    notifies: definition.onWaiting && true,
    ...host.settings,
  };
}

/** The run's context as a tool gets it: through its own schema, else the agent's. Throws if a redeploy made it unfit. */
export async function contextFor(agent: ReadyAgent, tool: ReadyTool, { context }: Opening): Promise<unknown> {
  const schema = tool.definition?.context ?? agent.definition.context;
  const parsed = schema && (await parseInput(schema, context));
  if (parsed?.ok === false) throw new ToolError("The run's context no longer fits this tool.");
  return parsed ? parsed.value : context;
}
