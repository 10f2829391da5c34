# After `chainflow init triage`, try: chainflow run triage.yaml --data data/tickets.csv
description: Sort a support ticket, and take the order from it if it is about billing
model: starter
inputs:
  text:
    type: text
    default: "I was billed twice for order A-204817: a kettle for $30 and a mug for $8, total $38."
steps:
  category:
    complete: "{{ text }}\nTopic (billing, bug, account or other):"
    examples: data/category_examples.yaml
    output: billing | bug | account | other
    samples: 5
    temperature: 0.4
    checks: [agreement: 0.6]
    on_fail: flag
  invoice:
    when: category == "billing"
    complete: "Ticket: {{ text }}\nOrder:"
    examples: data/invoice_examples.yaml
    output: {order_id: text, items: [{name: text, amount: number}], total: number}
    max_tokens: 150
    checks:
      - regex: {pattern: 'A-\d{6}', field: order_id}
      - oracle: {assert: invoice.order_id in text, message: the order_id is not in the ticket}
      - oracle: {assert: invoice.items | sum(attribute="amount") == invoice.total}
        on_fail: flag      # the ticket itself may be wrong: do not push the model to change the numbers
    retry: 2
outputs: [category, invoice]
