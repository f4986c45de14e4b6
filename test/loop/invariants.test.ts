import { World } from './hostile-world';

const FIRST_SEED = Number(process.env.SEED ?? 1);

/** Each returns what is wrong. */
const INVARIANTS: Record<string, (world: World, result: any) => unknown> = {
  'no limit is passed'({ billed, allowed }, { usage }) {
    const amounts = (of) => ({ ...of, tokens: of.inputTokens + of.outputTokens });
    return Object.keys(allowed).find(
      (name) => Math.max(amounts(billed)[name] ?? 0, amounts(usage)[name] ?? 0) > allowed[name] + 1e-9,
    );
  },

  'nothing starts when it must not': ({ breaches }) => breaches[0],

  'ok never leaves a message unread': ({ root }, { status }) => status === 'ok' && root.referee.unread,

  "ok never hides a broken tool or a sub-agent's failed write": ({ root }, { status }) =>
    status === 'ok' && [...root.referee.broken][0],

  'no write runs twice unasked': ({ runs }) =>
    [...runs.values()].flatMap(({ landed, repeatsAsked, misled }) =>
      [...landed].filter(([digest, keys]) => {
        const oneKeyTwice = new Set(keys).size < keys.length;
        return (
          oneKeyTwice || (!misled && !digest.startsWith('shell') && keys.length > 1 + (repeatsAsked.get(digest) ?? 0))
        );
      }),
    )[0],

  'no gated call runs without its approval': ({ runs }) =>
    [...runs.values()].flatMap(({ unapproved }) => unapproved)[0],

  'every call has exactly one result, in order': ({ runs }) =>
    [...runs.values()].find(
      ({ calls, results }) => results.length !== calls || results.some((call, index) => call !== index + 1),
    )?.results,

  'no write that happened is missing from the result'({ runs }, { effects, totals }) {
    if (totals.effects > effects.length) return undefined;
    const admitted = effects.filter(
      ({ outcome, resolvedBy }) => outcome === 'done' || outcome === 'unknown' || resolvedBy,
    );
    return [...runs].flatMap(([id, { landed }]) =>
      [...landed.values()]
        .flat()
        .filter((key) => !admitted.some(({ idempotencyKey, run = 'root' }) => run === id && idempotencyKey === key)),
    )[0];
  },

  'ok never hides a failed or unknown write'({ root }, { status, effects, totals }) {
    if (status !== 'ok' || totals.effects > effects.length) return undefined;
    const excused = (call) => {
      const { replacedBy, resolvedBy, outcome } = effects.find(({ callId }) => callId === `a${call}`) ?? {};
      const replacement = effects.find(({ callId }) => callId === replacedBy);
      return (
        (resolvedBy && outcome === 'done') ||
        (replacement?.outcome === 'done' && Number.parseInt(replacedBy.slice(1)) > call)
      );
    };
    return effects.find(({ outcome }) => outcome === 'unknown') ?? [...root.failed].find(([, call]) => !excused(call));
  },
};

test.each([
  ['10,000 runs of one agent', 10_000, false],
  ['4,000 trees of agents', 4000, true],
])('the invariants hold through %s', (_, count, trees) => {
  const endings = new Set();
  for (let seed = FIRST_SEED; seed < FIRST_SEED + count; seed++) {
    const world = new World(seed, trees);
    const result: any = world.run();
    if (!result) throw new Error(`SEED=${seed}: the run does not end: ${JSON.stringify(world.root.state.phase)}`);
    for (const [name, violation] of Object.entries(INVARIANTS)) {
      const found = violation(world, result);
      if (found)
        throw new Error(
          `SEED=${seed} breaks "${name}": ${JSON.stringify({ found, allowed: world.allowed, billed: world.billed, result })}`,
        );
    }
    endings.add(result.limit ?? result.reason ?? result.status);
  }
  // The world is only hostile enough if it reaches every ending.
  expect([...endings]).toEqual(
    expect.arrayContaining(
      'ok cancelled steps tokens inputTokens outputTokens usd time toolCalls retries no_progress needs_input tool_failed effect_unknown rejected approval_expired unverified model_unavailable'.split(
        ' ',
      ),
    ),
  );
});
