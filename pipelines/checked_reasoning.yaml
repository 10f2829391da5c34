# self_consistency with checks. The model picks the operations, the calculator does the arithmetic,
# and only the chains that pass get a vote.
description: Solve a word problem with repaired arithmetic and a vote among the chains that pass
model: starter
inputs:
  question:
    type: text
    default: A baker fills 17 trays with 24 rolls each. How many rolls are there in all?
steps:
  answer:
    complete: |-
      Q: {{ question }}
      {{ ["Answer", "Story", "Equation"][sample % 3] }}:
    examples: data/arithmetic_examples.yaml
    reasoning: true
    output: number
    stop: "\n"
    max_tokens: 100
    samples: 12
    temperature: 0.4
    checks:
      - calculator:
          repair: true         # put a wrong result right as it is written, and go on from there
          require: true        # a guess with no working has no vote
          grounded: question   # nor has working with made-up numbers
      # An assumption about everyday word problems, which catches a subtraction the wrong way round.
      - oracle: {assert: answer >= 0, message: the answer is negative}
