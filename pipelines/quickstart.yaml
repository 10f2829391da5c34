model: starter
inputs:
  question: {type: text, default: A baker fills 17 trays with 24 rolls each. How many rolls are there in all?}
steps:
  answer:
    complete: "Q: {{ question }}\nA:"
    examples: data/arithmetic_examples.yaml
    reasoning: true
    output: number
    samples: 16
    checks:
      - calculator: {repair: true, grounded: question}
