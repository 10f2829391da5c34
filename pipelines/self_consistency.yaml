# Self-consistency (Wang et al. 2022): few_shot_cot, sampled many times, with a vote on the answer.
description: Sample several chains of thought and take the most common answer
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
    samples: 12            # at most: the vote ends once its leader is very likely to win
    temperature: 0.4       # the samples take turns at the examples' styles, which adds variety
