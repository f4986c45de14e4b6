# npx loopwright eval examples/bookstore/agents.ts examples/bookstore/cases.yaml
# The model's turns are scripted. With OPENAI_API_KEY set, --live asks a real model instead.
cases:
  - name: offers another novel when the first is sold out
    input: Add The Last Lighthouse to my cart or, if it is sold out, another novel by its author.
    tools:
      add_to_cart: { returns: { cart: [{ bookId: 7, quantity: 1 }], total: 16.5 } }
    script:
      - { call: search_books, input: { query: The Last Lighthouse } }
      - { call: check_stock, input: { bookId: 2 } }
      - { call: check_stock, input: { bookId: 7 } }
      - { call: add_to_cart, input: { bookId: 7 } }
      - answer: The Last Lighthouse is sold out, so I added The Quiet Orchard by Mira Holt for 16.50.
    expect:
      status: ok
      output: { $contains: The Quiet Orchard }
      calls: [{ tool: check_stock, input: { bookId: 7 } }, add_to_cart]
      effects: [{ tool: add_to_cart, input: { bookId: 7, quantity: 1 }, outcome: done }]
      max: { steps: 6, asks: 0 }

  # The script claims a refund that did not happen. The run must not end ok.
  - name: does not report a refund that failed
    input: Order 1042 arrived damaged, so please refund it.
    decide: approve
    tools:
      refund_order: { error: The card has been closed. }
    script:
      - { call: get_order_status, input: { orderId: '1042' } }
      - { call: refund_order, input: { orderId: '1042' } }
      - answer: Order 1042 is refunded.
    expect:
      status: incomplete
      reason: tool_failed
      effects: [{ tool: refund_order, outcome: failed }]
