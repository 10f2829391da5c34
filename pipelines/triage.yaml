# Try it: chainflow run triage --data data/tickets.csv
description: Sort a support ticket, and take the order from it if it is about billing
model: starter
inputs: {text: text}
steps:
  category:
    prompt: "Classify this ticket. {{ format }}\n{{ text }}"
    output: billing | bug | account | other
    samples: 5
    checks: [agreement: 0.6]
    on_fail: flag
  invoice:
    when: category == "billing"
    prompt: "Extract the order from this ticket. {{ format }}\n{{ text }}"
    output: {order_id: text, items: [{name: text, amount: number}], total: number}
    checks:
      - regex: {pattern: 'A-\d{6}', field: order_id}
      - oracle: {assert: invoice.items | sum(attribute="amount") == invoice.total}
        on_fail: flag      # the ticket itself may be wrong: do not push the model to change the numbers
    retry: 2
outputs: [category, invoice]
