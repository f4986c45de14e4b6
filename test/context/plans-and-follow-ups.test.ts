import { aside, call, reply } from '../../src/testing';
import { eventually, startApp } from '../support/harness';
import { agentWith, asides, lastText, page, pages, steps, textIn, tool } from './agents';

describe('plans', () => {
  const plan = call('set_plan', { goal: 'Report', steps: ['Read', 'Write up'], done_when: 'Both pages are cited' });
  const close = (step, more = {}) => call('update_plan', { step, status: 'done', ...more });
  const agents = agentWith({ page }, { plan: true });

  test.concurrent(
    'work waits for the plan, open steps send an answer back, and a critic checks done_when',
    async () => {
      const [read] = pages(1);
      const noted = close(1, { summary: 'Read page 1', artifacts: ['a3'] });
      const script = [read, [plan, read], noted, 'Early.', close(2), 'Report.', aside('{"pass":true}')];
      await using app = await startApp({ script, agents });
      const result = await (await app.start()).result();
      expect(result).toMatchObject({ status: 'ok', output: 'Report.', usage: { toolCalls: 1, retries: 1 } });
      expect(result.plan.steps).toEqual([
        { title: 'Read', status: 'done', summary: 'Read page 1', artifacts: ['a3'] },
        { title: 'Write up', status: 'done' },
      ]);
      expect(lastText(steps(app)[1])).toContain('set_plan');
      expect(lastText(steps(app)[4])).toContain('Write up');
      expect(lastText(asides(app)[0])).toContain('Both pages are cited');
    },
  );

  test.concurrent('an unfinished plan fills missing and nextStep', async () => {
    const script = [[plan, close(1)], ...pages(5), aside(reply(''))];
    await using app = await startApp({ script, agents });
    const result = await (await app.start('Go', { budget: { steps: 3 } })).result();
    expect(result).toMatchObject({ reason: 'budget', nextStep: expect.stringContaining('Write up') });
    expect(result.missing).toContain('Write up');
    expect(result.missing).not.toContain('Read');
  });

  test.concurrent('the plan is still shown once the calls that made it are hidden', async () => {
    const script = [[plan, close(1)], ...pages(12), close(2), 'Report.'];
    await using app = await startApp({ script, agents });
    await (await app.start()).result();
    expect(textIn(steps(app).at(-1))).toMatch(/Your plan:.*\[done\] Read.*\[open\] Write up/s);
  });
});

describe('follow-ups', () => {
  test.concurrent('earlier messages are sent unchanged, then one stale notice, on a fresh budget', async () => {
    const script = [...pages(1), 'First.', ...pages(1), 'Second.'];
    await using app = await startApp({ script, agents: agentWith({ page }) });
    const first = await app.start('One?');
    await first.result();
    const result = await (await app.start('Two?', { after: first.id })).result();
    expect(result).toMatchObject({ output: 'Second.', usage: { steps: 2, toolCalls: 1 } });
    const [, before, after] = steps(app);
    expect(after.messages.slice(0, 3)).toEqual(before.messages);
    expect(after.messages.slice(3).map(({ text }) => text)).toEqual([
      'First.',
      expect.stringMatching(/out of date/),
      'Two?',
    ]);
  });

  test.concurrent(
    'an incomplete run is carried on, with its last results, and its writes are not repeated',
    async () => {
      const pay = jest.fn(() => 'Receipt 7.');
      const script = [call('pay', { order: 1 }), call('pay', { order: 1 }), 'Done.'];
      await using app = await startApp({ script, agents: agentWith({ pay: tool('write', pay) }) });
      const first = await app.start('Pay.', { budget: { steps: 1 } });
      expect(await first.result()).toMatchObject({ status: 'incomplete', reason: 'budget' });
      expect(await (await app.start('Go on.', { after: first.id })).result()).toMatchObject({ status: 'ok' });
      expect(textIn(steps(app)[1])).toContain('Receipt 7.');
      expect(pay).toHaveBeenCalledTimes(1);
    },
  );

  test.concurrent('a cancelled run can be followed up', async () => {
    const script = [...pages(1), reply('Never.', { delayMs: Infinity }), 'Done.'];
    await using app = await startApp({ script, agents: agentWith({ page }) });
    const first = await app.start('Read.');
    await eventually(() => steps(app).length === 2);
    await first.cancel();
    await expect(first.result()).rejects.toThrow(/cancel/i);
    expect(await (await app.start('Go on.', { after: first.id })).result()).toMatchObject({ output: 'Done.' });
    expect(textIn(steps(app)[2])).toMatch(/^Read\..*end of 1.*Go on\.$/s);
  });

  test.concurrent('an unknown write stays unknown: it is not run again, and the follow-up is not ok', async () => {
    const pay = jest.fn(() => Promise.reject(new Error('connection lost')));
    const script = ({ index }) => (index < 2 ? call('pay', { order: 1 }) : 'Paid.');
    await using app = await startApp({ script, agents: agentWith({ pay: tool('write', pay) }) });
    const first = await app.start('Pay.');
    expect(await first.result()).toMatchObject({ reason: 'effect_unknown' });
    const result = await (await app.start('Try again.', { after: first.id })).result();
    expect(result).toMatchObject({ reason: 'effect_unknown', effects: [{ tool: 'pay', outcome: 'unknown' }] });
    expect(pay).toHaveBeenCalledTimes(1);
  });

  test.concurrent('two follow-ups on one run do not see each other', async () => {
    await using app = await startApp({ script: () => 'Yes.', agents: agentWith({}) });
    const first = await app.start('Root?');
    await first.result();
    for (const input of ['Left?', 'Right?']) await (await app.start(input, { after: first.id })).result();
    expect(textIn(steps(app)[2])).toBe('Root?\nYes.\nRight?');
  });

  test.concurrent('a run that is missing or has not ended is refused by name', async () => {
    await using app = await startApp({ script: [reply('Never.', { delayMs: Infinity })], agents: agentWith({}) });
    const running = await app.start();
    const refusal = async (after) => (await (await app.start('Go on.', { after })).result()).message;
    expect(await refusal('no-such-run')).toMatch(/no-such-run.*does not exist/);
    expect(await refusal(running.id)).toMatch(/has not ended/);
    await running.cancel();
  });
});
