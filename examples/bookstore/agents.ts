import { defineAgent, defineTool, type Model, openaiModel } from 'loopwright';
import { z } from 'zod';
import { createShop, type Shop } from './shop';

export function bookstoreAgents(model: Model, shop: Shop = createShop()) {
  const tools = {
    search_books: defineTool({
      description: 'Find books by title or author. Other books by the same authors are included.',
      input: z.object({ query: z.string() }),
      effect: 'read',
      run: ({ query }) => shop.search(query),
    }),
    check_stock: defineTool({
      description: 'Count the copies of a book in stock',
      input: z.object({ bookId: z.number().int() }),
      effect: 'read',
      run: ({ bookId }) => shop.stock(bookId),
    }),
    get_order_status: defineTool({
      description: 'Look up an order',
      input: z.object({ orderId: z.string() }),
      effect: 'read',
      run: ({ orderId }) => shop.order(orderId),
    }),
    add_to_cart: defineTool({
      description: "Add a book to the customer's cart",
      input: z.object({ bookId: z.number().int(), quantity: z.number().int().min(1).default(1) }),
      effect: 'write',
      idempotent: true,
      run: ({ bookId, quantity }, { idempotencyKey }) => shop.addToCart(bookId, quantity, idempotencyKey),
    }),
    refund_order: defineTool({
      description: 'Refund an order in full',
      input: z.object({ orderId: z.string() }),
      effect: 'write',
      idempotent: true,
      needsApproval: true,
      run: ({ orderId }, { idempotencyKey }) => shop.refund(orderId, idempotencyKey),
    }),
  };
  return {
    bookstore: defineAgent({
      model,
      instructions:
        'You serve customers of a bookstore. Check stock before adding to the cart, and an order before refunding it.',
      tools,
      budget: { steps: 12, tokens: 100_000, time: '5m' },
    }),
  };
}

export const modelName = process.env.OPENAI_MODEL || 'gpt-5-mini';
export const agents = bookstoreAgents(openaiModel(modelName));
