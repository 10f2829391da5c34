description: Solve a word problem with repaired arithmetic and a vote among the chains that pass
model: starter
inputs:
  question: {type: text, default: A baker fills 17 trays with 24 rolls each. How many rolls are there in all?}
steps:
  answer:
    complete: "Q: {{ question }}\nA:"
    examples: data/arithmetic_examples.yaml
    reasoning: true
    output: number
    stop: "\n"
    max_tokens: 100
    samples: 12
    checks:
      - calculator: {repair: true, require: true, grounded: question}
