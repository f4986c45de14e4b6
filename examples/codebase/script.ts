// What the scripted model says, step by step. The tools that it calls are real.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { call, type ScriptRequest, type Turn } from 'loopwright/testing';

const AUTH = 'src/middleware/auth.ts';

const plan = {
  goal: 'Rate-limit the auth middleware',
  steps: ['Study the middleware', 'Add a limiter', 'Pass the tests'],
  done_when: 'The tests pass',
};

const limitByAddress = [
  { find: "from 'node:crypto';", replace: "from 'node:crypto';\nimport { RateLimiter } from './rateLimiter';" },
  {
    find: '  checkSecrets(options.secrets);',
    replace:
      '  checkSecrets(options.secrets);\n  const limiter = new RateLimiter({ limit: 100, windowMs: 60_000, now: options.now });',
  },
  {
    find: '    return next({ ...request, user });',
    replace: `    if (!limiter.take(request.ip).allowed) return json(429, { error: 'rate_limited' });
    return next({ ...request, user });`,
  },
];

const limitByUser = [
  {
    find: "if (!limiter.take(request.ip).allowed) return json(429, { error: 'rate_limited' });",
    replace: `const { allowed, retryAfterMs } = limiter.take(user.id);
    if (!allowed) return json(429, { error: 'rate_limited' }, { 'retry-after': String(Math.ceil(retryAfterMs / 1000)) });`,
  },
];

const close = (step: number, summary: string) => call('update_plan', { step, status: 'done', summary });

const steps = () => [
  [call('set_plan', plan), call('search_codebase', { text: 'authenticate' })],
  [call('read_file', { path: AUTH })],
  [call('read_file', { path: 'src/index.ts' })],
  [call('search_codebase', { text: 'limiter' })],
  [
    call('report_incomplete', {
      missing: ['A rate limiter'],
      nextStep: 'The project has no limiter. Shall I write one?',
    }),
  ],
  [close(1, 'No limiter exists'), call('read_file', { path: 'package.json' })],
  [
    call('write_file', {
      path: 'src/middleware/rateLimiter.ts',
      content: readFileSync(join(__dirname, 'rate-limiter.txt'), 'utf8'),
    }),
  ],
  [call('edit_file', { path: AUTH, edits: limitByAddress })],
  [close(2, 'Sliding window'), call('run_tests')],
  [call('read_file', { path: 'test/auth.spec.ts' })],
  [call('edit_file', { path: AUTH, edits: limitByUser })],
  [call('run_tests')],
  [close(3, 'All pass')],
];

const ANSWER =
  'I added src/middleware/rateLimiter.ts and used it in authenticate: each user gets 100 requests a minute, ' +
  'then 429 with a retry-after header. All 13 tests pass. Each process counts alone.';

const SUMMARY = JSON.stringify({
  what_was_done: ['Worked through the plan below, reading before each edit'],
  key_decisions: [`The limit belongs in authenticate, in ${AUTH}`, 'No new dependency'],
  important_tools: ['edit_file', 'run_tests'],
  open_questions: [],
  next_steps: ['The first open step of the plan'],
});

/** Finds its place from the id of its last call, so it serves any number of runs and survives a restart. */
export function script({ toolChoice, messages }: ScriptRequest): Turn {
  if (toolChoice === 'none') return SUMMARY;
  const last = messages.findLast((message) => message.role === 'assistant');
  const done = last ? Number(last.calls[0]?.id.split('_')[1]) : 0;
  return steps()[done]?.map((made, at) => ({ ...made, id: `step_${done + 1}_${at}` })) ?? ANSWER;
}
