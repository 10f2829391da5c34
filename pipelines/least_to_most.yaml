# Least-to-most prompting (Zhou et al. 2022): split the problem, then solve the parts in order.
# The starter seldom splits a problem well, so use a larger model for your own.
description: Split a word problem into easier questions and answer them in order
model: starter
inputs:
  question:
    type: text
    default: Mia had 83 stamps. She sold 27 and then bought 45. How many stamps does she have now?
defaults: {max_tokens: 100}
steps:
  parts:
    complete: "Problem: {{ question }}\nQuestions:"
    examples: data/splitting_examples.yaml
    output_schema: {type: array, items: {type: string}, minItems: 1, maxItems: 3}
  solutions:
    for_each: parts        # a step that mentions `previous` takes its items in order
    complete: |-
      Problem: {{ question }}
      Known: {{ previous | default("Nothing yet.") }}
      Q: {{ item }}
      A:
    examples: data/solving_examples.yaml
    stop: "\n"
    checks:
      - calculator: {repair: true, require: true}
    retry: {times: 2, feedback: false}
  answer:
    value: solutions | last
    reasoning: true
    output: number
