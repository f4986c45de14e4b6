// What the scripted model says when no real one is configured.
import { call, reply } from 'loopwright/testing';

export const PURCHASE = 'Add The Last Lighthouse to my cart or, if it is sold out, another novel by its author.';
export const REFUND = 'Order 1042 arrived damaged, so please refund it.';

export const purchaseCalls = [
  call('search_books', { query: 'The Last Lighthouse' }),
  call('check_stock', { bookId: 2 }),
  call('check_stock', { bookId: 7 }),
  call('add_to_cart', { bookId: 7 }),
];
export const PURCHASED = 'The Last Lighthouse is sold out, so I added The Quiet Orchard by Mira Holt for 16.50.';

export const refundCalls = [
  call('get_order_status', { orderId: '1042' }),
  reply(call('refund_order', { orderId: '1042' }), {
    text: 'The order was delivered, and the customer reports damage.',
  }),
];
export const REFUNDED = 'Order 1042 is refunded: 27.50.';
