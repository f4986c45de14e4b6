import { bookstoreAgents } from '../../examples/bookstore/agents';
import { PURCHASE, PURCHASED, purchaseCalls, REFUND, refundCalls, REFUNDED } from '../../examples/bookstore/script';
import { createShop } from '../../examples/bookstore/shop';
import { CACHE_MODES, pendingOf, startApp, textOf } from '../support/harness';

describe.each(CACHE_MODES)('the bookstore, with the cache $cache', ({ temporal }) => {
  const open = (script, shop = createShop()) =>
    startApp({ script, temporal, agents: (model) => bookstoreAgents(model, shop) });

  test.concurrent('buys the other novel, and a follow-up sees that turn, marked as possibly stale', async () => {
    const shop = createShop();
    await using app = await open([...purchaseCalls, PURCHASED, 'Your cart comes to 16.50.'], shop);
    const run = await app.client.start('bookstore', PURCHASE);
    const result = await run.result();

    expect(result).toMatchObject({ status: 'ok', output: PURCHASED, usage: { steps: 5, toolCalls: 4, retries: 0 } });
    expect(result.effects).toMatchObject([{ tool: 'add_to_cart', input: { bookId: 7, quantity: 1 }, outcome: 'done' }]);
    expect(result.trace).toHaveLength(5);
    expect(app.server.requests).toHaveLength(5);
    expect(shop.cart).toEqual([{ bookId: 7, quantity: 1 }]);
    expect(textOf(await app.history(run.id))).not.toContain('You serve customers');

    const followUp = await app.client.start('bookstore', 'What is my total?', { after: run.id });
    expect(await followUp.result()).toMatchObject({ status: 'ok', usage: { steps: 1 }, effects: [] });
    const [before, after] = app.server.requests.slice(-2).map((request) => request.messages);
    expect(after.slice(0, before.length)).toEqual(before);
    expect(
      after
        .slice(before.length)
        .map(({ text }) => text)
        .join('\n'),
    ).toMatch(/Quiet Orchard.*\n.*out of date.*\n+What is my total/);
  });

  test.concurrent('with two steps it is incomplete, and the cart is empty', async () => {
    const shop = createShop();
    await using app = await open([...purchaseCalls, PURCHASED], shop);
    const result = await (await app.client.start('bookstore', PURCHASE, { budget: { steps: 2 } })).result();

    expect(result).toMatchObject({ status: 'incomplete', reason: 'budget', limit: 'steps', usage: { steps: 2 } });
    expect(result.status === 'incomplete' && result.bestGuess).toContain('"inStock":0');
    expect(app.server.requests).toHaveLength(2);
    expect(shop.cart).toEqual([]);
  });

  test.concurrent('a stock check that hangs is made again', async () => {
    const shop = createShop();
    const stock = jest.spyOn(shop, 'stock').mockImplementationOnce(() => new Promise(() => {}));
    const agents = (model) => {
      const all = bookstoreAgents(model, shop);
      // With no cache there is no quick first attempt to give up on, and the default timeout is a minute.
      if (temporal.maxCachedWorkflows === 0) Object.assign(all.bookstore.tools!.check_stock, { timeout: '2s' });
      return all;
    };
    await using app = await startApp({ script: [...purchaseCalls, PURCHASED], temporal, agents });

    expect(await (await app.client.start('bookstore', PURCHASE)).result()).toMatchObject({ status: 'ok' });
    expect(stock.mock.calls).toEqual([[2], [2], [7]]);
  });

  test.concurrent('a refund waits for a person', async () => {
    const shop = createShop();
    await using app = await open([...refundCalls, REFUNDED], shop);
    const run = await app.client.start('bookstore', REFUND);
    const [request] = await pendingOf(run);
    expect(request).toMatchObject({
      kind: 'tool',
      tool: 'refund_order',
      input: { orderId: '1042' },
      reason: expect.stringContaining('damage'),
    });
    expect(shop.order('1042').status).toBe('delivered');

    await run.approve(request.requestId, { by: 'on-call' });
    expect(await run.result()).toMatchObject({ status: 'ok', effects: [{ outcome: 'done', approvedBy: 'on-call' }] });
    expect(shop.order('1042').status).toBe('refunded');
  });
});
