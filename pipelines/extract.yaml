description: Turn a message into JSON, and check each field against the message
model: starter
inputs:
  text:
    type: text
    default: Hello, this is Maria Keller. Order A-204817 came to $59.90, but it has not arrived.
steps:
  order:
    complete: "Message: {{ text }}\nJSON:"
    examples:
      - text: "Tom Baker here. I paid $18.50 for order A-731046 and the lid is cracked."
        reply: '{"customer": "Tom Baker", "order_id": "A-731046", "total": 18.50}'
      - text: "Please cancel A-558213 and refund the $240. Thanks, Aiko Mori"
        reply: '{"customer": "Aiko Mori", "order_id": "A-558213", "total": 240}'
    # The type constrains what the model can write, so the reply always has this shape.
    output: {customer: text, order_id: text, total: number}
    max_tokens: 80
    # The right shape can still hold made-up values.
    checks:
      - regex: {pattern: 'A-\d{6}', field: order_id, full: true}
      - oracle: {assert: order.order_id in text, message: the order_id is not in the message}
      - oracle:
          assert: order.customer | lower in text | lower
          message: the customer is not in the message
    retry: 2               # each new attempt is told what failed
