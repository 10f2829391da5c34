# The baseline: the output type allows only a number, so the model has no room to work.
description: Answer a word problem at once, with no working
model: starter
inputs:
  question: {type: text, default: A baker fills 17 trays with 24 rolls each. How many rolls are there in all?}
steps:
  answer:
    complete: "Q: {{ question }}\nA: The answer is"
    output: number
    max_tokens: 16
