# Least-to-most prompting (Zhou et al. 2022): split the problem, then solve the parts in order.
description: Split a word problem into easier questions and answer them in order
model: starter
inputs:
  question:
    type: text
    default: A shop has 7 boxes with 12 pens in each box. It sells 30 pens. How many pens are left?
steps:
  parts:
    complete: "Problem: {{ question }}\nQuestions:"
    examples: data/splitting_examples.yaml
    output: [text]
    max_tokens: 100
  solutions:
    for_each: parts        # `previous` makes the items run in order
    complete: "Q: {{ question }} {{ previous | default('') }} {{ item }}\nA:"
    stop: "\n"
    max_tokens: 100
  answer:
    value: solutions | last
    reasoning: true
    output: number
