# Zero-shot chain of thought (Kojima et al. 2022): one step thinks, and a second reads off the answer.
description: Think step by step with no examples, then extract the answer
model: starter
inputs:
  question: {type: text, default: A baker fills 17 trays with 24 rolls each. How many rolls are there in all?}
steps:
  working:
    complete: "Q: {{ question }}\nA: Let's think step by step."
    stop: "\nQ:"
    max_tokens: 128        # plain text may be cut off at a cap of your own
  answer:
    # It starts with the text above, so the model has only the last line to read.
    complete: |-
      Q: {{ question }}
      A: Let's think step by step. {{ working }}
      Therefore, the answer (a number) is
    output: number
    max_tokens: 16
