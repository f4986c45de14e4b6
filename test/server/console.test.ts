import type { Browser, Page } from 'playwright-core';
import { serve } from '../../src/server';
import { launchBrowser } from '../support/browser';
import { afterFile, eventually } from '../support/harness';
import { ownNamespace } from '../infra/namespace';
import { HOSTILE, type Shop, startShop } from './support';

const namespace = ownNamespace();
let shop: Shop;
let browser: Browser;
beforeAll(async () => {
  [shop, browser] = await Promise.all([startShop({ namespace }), launchBrowser()]);
  afterFile(() => browser.close());
}, 600_000);

/** Script errors, breaches of the content policy and requests to anywhere else. */
let faults: string[] = [];
afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()));
  const found = faults;
  faults = [];
  if (found.length > 0) throw new Error(found.join('\n'));
});

async function visit(url: string, options = {}) {
  const page = await (await browser.newContext(options)).newPage();
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on('request', (request) => {
    if (!request.url().startsWith(new URL(url).origin) || request.url().split('#')[0].includes(shop.tokenOf()))
      faults.push(request.url());
  });
  await page.goto(url);
  return page;
}

async function open(runId?: string, { as = 'on-call', ...options }: any = {}) {
  const page = await visit(`${shop.url}/#token=${shop.tokenOf(as)}`, options);
  await page.getByRole('heading', { name: 'Inbox' }).waitFor();
  if (runId) await page.goto(`${shop.url}/#/runs/${encodeURIComponent(runId)}`);
  return page;
}

const cardOf = (page: Page, id: string) =>
  page.getByRole('article').filter({ has: page.getByRole('link', { name: id, exact: true }) });
const region = (page: Page, name: string) => page.getByRole('region', { name, exact: true });
const press = (within, name: string) => within.getByRole('button', { name, exact: true }).click();
const resultOf = (id: string) => shop.client.run(id).result();

test('a run is started over HTTP, its refund is edited and approved, and it is seen to end', async () => {
  const page = await open();
  expect(page.url()).not.toContain(shop.tokenOf());
  const id = await shop.start('refund', { id: 'tickets/42?' });

  const card = cardOf(page, id);
  await card.getByText('The book arrived damaged.').waitFor();
  expect(await card.getByRole('definition').allTextContents()).toEqual(['o1', '9000', 'Damaged']);
  await card.getByRole('link').click();
  await region(page, 'Timeline').getByText('Asked a person').waitFor();
  await press(page, 'Edit');
  for (const [edit, problem] of [
    ['{"cents":', /not JSON/],
    ['null', /null/],
    ['{"orderId":"o1","cents":"half","note":""}', /cents/],
  ] as const) {
    await page.getByLabel('Edited arguments').fill(edit);
    await press(page, 'Approve as edited');
    await page.getByRole('alert').getByText(problem).waitFor();
  }
  expect(shop.refunds).toEqual([]);
  await page.getByLabel('Edited arguments').fill('{"orderId":"o1","cents":4500,"note":"Half"}');
  await press(page, 'Approve as edited');

  await region(page, 'Answer').getByText('Done.').waitFor();
  expect(await page.getByRole('heading', { level: 1 }).textContent()).toBe('support ok');
  expect(shop.refunds).toEqual([{ orderId: 'o1', cents: 4500, note: 'Half' }]);
  expect(await region(page, 'Effects').textContent()).toMatch(/approved by on-call.*4500/);
  expect(await page.getByRole('meter', { name: 'Steps' }).getAttribute('aria-valuenow')).toBe('12');
  await region(page, 'Context size')
    .getByRole('img', { name: /at step 3/ })
    .waitFor();
  expect(await page.getByRole('link', { name: 'Temporal UI' }).getAttribute('href')).toBe(
    `${shop.temporalUi}/namespaces/${namespace}/workflows/tickets%2F42%3F`,
  );

  await page.getByRole('link', { name: 'Runs' }).click();
  await page.getByLabel('Status').selectOption('ok');
  await region(page, 'Latest runs')
    .getByRole('row', { name: /tickets\/42\? support ok 3/ })
    .waitFor();
  await region(page, 'By agent')
    .getByRole('row', { name: /^support 1 / })
    .waitFor();
});

test('markup, Markdown, terminal escapes and invisible characters show as text', async () => {
  const id = await shop.settle('hostile', { id: '<b>id</b>\u202e' });
  const shown = HOSTILE.replace('\x1b', 'U+001B');
  const page = await open();
  async function expectInert() {
    expect(await page.locator('main img, main a[href="/x"], main strong, bdi b').count()).toBe(0);
    expect(`${await page.title()}${await page.locator('body').textContent()}`).not.toMatch(
      /^pwned|[\p{Cc}\p{Cf}]\[31m|\p{Cf}/u,
    );
  }
  const card = cardOf(page, '<b>id</b>U+202E');
  expect(await card.getByRole('definition').last().textContent()).toBe(`${shown} 10U+202E24U+200B`);
  await card.getByText('These arguments hold invisible characters').waitFor();
  await expectInert();
  await press(card, 'Edit');
  expect(await page.getByLabel('Edited arguments').inputValue()).toContain('10\\u202E24\\u200B');
  await press(card, 'Approve as edited');
  await card.getByText('As you edited them').waitFor();
  expect((await resultOf(id)).effects[0].input).toMatchObject({ note: `${HOSTILE} 10\u202e24\u200b` });

  await card.getByRole('link').click();
  expect(await region(page, 'Answer').textContent()).toContain(shown);
  await press(region(page, 'Artifacts'), 'a1 lookup');
  await page.getByRole('dialog').getByText(shown).waitFor();
  await expectInert();
  await page.goto(`${shop.url}/#/runs`);
  await region(page, 'Latest runs').getByText('<b>id</b>').waitFor();
  await expectInert();
});

test('the inbox shows large arguments whole, takes an answer, adds budget and resolves a write', async () => {
  const wait = { onIncomplete: 'wait' };
  const [large, question, spent, unknown] = await Promise.all([
    shop.settle('large'),
    shop.settle('ask', wait),
    shop.settle('wander', { ...wait, budget: { steps: 2 } }),
    shop.settle('ship', wait),
  ]);
  const weaker = await open(undefined, { as: 'no-budget' });
  expect(await cardOf(weaker, spent).getByRole('button', { name: 'Carry on' }).isDisabled()).toBe(true);

  const page = await open();
  await cardOf(page, large)
    .getByText(/THE END$/)
    .waitFor();
  await cardOf(page, question).getByLabel('Your answer').fill('Order o7');
  await cardOf(page, spent).getByLabel('Steps to add').fill('3');
  await cardOf(page, unknown).getByLabel('It happened').check();
  const height = async () => Math.round((await cardOf(page, unknown).boundingBox())!.height);
  const before = await height();
  for (const id of [question, spent, unknown]) await press(cardOf(page, id), 'Carry on');
  await cardOf(page, unknown).getByText('by on-call').waitFor();
  expect(await height()).toBe(before);
  const results = await Promise.all([question, spent, unknown].map(resultOf));
  expect(results).toMatchObject([
    { status: 'ok' },
    { status: 'ok' },
    { effects: [{ outcome: 'done', resolvedBy: 'on-call' }] },
  ]);
  expect(JSON.stringify(shop.server.requests)).toContain('on-call says: Order o7');

  // What someone else decides stays in its place, and says so.
  await shop.client.run(large).reject('r1', { by: 'finance' });
  await cardOf(page, large).getByText('by finance').waitFor();
  expect(await cardOf(page, large).getByRole('button').count()).toBe(0);
});

test("by keyboard, on a phone and in the dark: signing in under a base path, and rejecting a sub-agent's call", async () => {
  const server = await serve({ client: shop.client, tokens: shop.tokens, basePath: '/ops/agents', port: 0 });
  afterFile(() => server.close());
  const id = await shop.settle('delegate');
  const page = await visit(server.url, { viewport: { width: 360, height: 740 }, colorScheme: 'dark' });
  const { keyboard } = page;
  async function enterOn(text: string) {
    await eventually(
      async () => (await keyboard.press('Tab'), (await page.evaluate('document.activeElement.textContent')) === text),
    );
    await keyboard.press('Enter');
  }
  const fits = () => page.evaluate('document.documentElement.scrollWidth <= innerWidth');
  await page.locator('input:focus').waitFor();
  await keyboard.type(`${shop.tokenOf()}\n`);
  await cardOf(page, id).getByText('9000').waitFor();
  expect(await fits()).toBe(true);
  expect(await page.evaluate('getComputedStyle(document.body).backgroundColor')).toBe('rgb(16, 16, 20)');

  await enterOn(id);
  await region(page, 'Sub-agents').getByText('clerk').waitFor();
  await page.getByText('9000', { exact: true }).waitFor();
  expect(await fits()).toBe(true);
  await enterOn('Reject…');
  await page.locator('textarea:focus').waitFor();
  await keyboard.type('Too much');
  await enterOn('Reject');
  expect((await resultOf(id)).effects).toMatchObject([{ outcome: 'rejected', rejectedBy: 'on-call' }]);
  await region(page, 'Incomplete: rejected').waitFor();
  await enterOn(`${id}.a1`);
  await page.getByText('works for').waitFor();
});

test('text shows as it is written, and the run takes a message and is cancelled', async () => {
  const id = await shop.start('talk');
  const page = await open(id);
  await region(page, 'Timeline')
    .getByText(/^Thinking on on/)
    .waitFor();
  await page.getByLabel('Message to the agent').fill('Hurry');
  await press(page, 'Send');
  await page.getByText('Message from on-call').waitFor();
  await press(page, 'Cancel run…');
  await press(page, 'Cancel the run');
  await page.getByRole('heading', { name: 'support cancelled' }).waitFor();
  await expect(resultOf(id)).rejects.toMatchObject({ code: 'cancelled' });
});

test('a long run opens at its end, and pages back to its start', async () => {
  const page = await open(await shop.settle('long'), { as: 'only-read' });
  const timeline = region(page, 'Timeline');
  await timeline.getByText('Ended').waitFor();
  expect(await timeline.getByText('Started support').count()).toBe(0);
  await press(timeline, 'Show earlier events');
  await timeline.getByText('Started support').waitFor();
  expect(await timeline.getByText('was delivered').count()).toBe(240);
});
