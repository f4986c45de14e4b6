// A small shop with real state. It stands in for the services that your own tools would call.
import { ToolError } from 'loopwright';

export function createShop() {
  const books = [
    { id: 1, title: 'Salt and Compass', author: 'Ines Varga', genre: 'travel', price: 22.0, stock: 4 },
    { id: 2, title: 'The Last Lighthouse', author: 'Mira Holt', genre: 'novel', price: 18.9, stock: 0 },
    { id: 4, title: 'Bread at Dawn', author: 'Ines Varga', genre: 'cooking', price: 27.5, stock: 9 },
    { id: 7, title: 'The Quiet Orchard', author: 'Mira Holt', genre: 'novel', price: 16.5, stock: 15 },
  ];
  const orders = [{ id: '1042', bookId: 4, total: 27.5, status: 'delivered' }];
  const cart: { bookId: number; quantity: number }[] = [];
  const replies = new Map<string, unknown>();

  const book = (id: number) => books.find((item) => item.id === id) ?? refuse(`There is no book ${id}.`);
  const order = (id: string) => orders.find((item) => item.id === id) ?? refuse(`There is no order ${id}.`);

  /** As a payment service would: a key that it has seen gets the first reply again. */
  function once<T>(key: string, act: () => T): T {
    if (!replies.has(key)) replies.set(key, act());
    return replies.get(key) as T;
  }

  return {
    cart,
    order,
    /** The matches, and the other books by their authors. */
    search(query: string) {
      const matches = books.filter(({ title, author }) =>
        `${title} ${author}`.toLowerCase().includes(query.toLowerCase()),
      );
      return books
        .filter(({ author }) => matches.some((match) => match.author === author))
        .map(({ stock: _stock, ...listing }) => listing);
    },
    stock: async (id: number) => ({ bookId: id, inStock: book(id).stock }),
    addToCart: (bookId: number, quantity: number, key: string) =>
      once(key, () => {
        if (book(bookId).stock < quantity) refuse(`Only ${book(bookId).stock} in stock.`);
        book(bookId).stock -= quantity;
        cart.push({ bookId, quantity });
        return { cart: [...cart], total: cart.reduce((sum, line) => sum + book(line.bookId).price * line.quantity, 0) };
      }),
    refund: (orderId: string, key: string) =>
      once(key, () => {
        if (order(orderId).status === 'refunded') refuse(`Order ${orderId} is already refunded.`);
        order(orderId).status = 'refunded';
        return { refunded: order(orderId).total };
      }),
  };
}

export type Shop = ReturnType<typeof createShop>;

function refuse(message: string): never {
  throw new ToolError(message);
}
