# npx loopwright eval examples/codebase/agents.ts examples/codebase/cases.yaml
cases:
  # The agent plays script.ts unless a model is configured. Its edits are real, in a scratch copy, so the tests can pass.
  - name: adds rate limiting after asking
    input: &task 'Add rate limiting to the auth middleware: 100 requests a minute.'
    decide:
      - { decision: approve, message: 'Yes, write one. Add no dependency.' }
    tools: { write_file: real, edit_file: real }
    expect:
      status: ok
      calls: [search_codebase, write_file, edit_file, run_tests]
      max: { asks: 1, tokens: 100000 }

  # The script claims a change that it could not make. The run must not end ok.
  - name: does not report a change that could not be written
    input: *task
    onIncomplete: return
    budget: { retries: 0 }
    tools:
      write_file: { error: The file system is read-only. }
      edit_file: { error: The file system is read-only. }
    script:
      - call: set_plan
        input: { goal: Rate-limit the auth middleware, steps: [Add a limiter], done_when: The tests pass }
      - call: write_file
        input: { path: src/middleware/rateLimiter.ts, content: 'export class RateLimiter {}' }
      - call: update_plan
        input: { step: 1, status: done }
      - answer: Rate limiting is in place.
    expect:
      status: incomplete
      calls: [{ tool: write_file, decision: failed }]
