# Chain of thought (Wei et al. 2022): worked examples lead the model to show its own working.
# self_consistency and checked_reasoning build on this prompt and these examples.
description: Solve a word problem by following worked examples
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
    reasoning: true        # the text is free working, and the number is read from its conclusion
    output: number
    stop: "\n"             # a reply is one line, and a small model would ramble on
    max_tokens: 100
    samples: 1             # one greedy chain: `sample` is 0, so it takes the first style
