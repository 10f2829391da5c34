# Ask your own:
#   chainflow run quickstart -i question="A ticket costs 9 dollars. How much do 12 tickets cost?"
description: Solve a word problem, with a calculator that checks and repairs the working
model: starter             # a 135M model: quick, and poor at arithmetic
inputs:
  question:
    type: text
    default: A baker fills 17 trays with 24 rolls each. How many rolls are there in all?
steps:
  answer:
    # Text for the model to continue. The samples take turns at the examples' three styles.
    complete: |-
      Q: {{ question }}
      {{ ["Answer", "Story", "Equation"][sample % 3] }}:
    examples: data/arithmetic_examples.yaml
    reasoning: true        # the text is free working, and the value is read from its conclusion
    output: number
    stop: "\n"
    max_tokens: 100
    samples: 12            # vote, among the samples that pass every check
    temperature: 0.4
    checks:
      # Put wrong results right as they are written. Reject guesses and made-up numbers.
      - calculator: {repair: true, require: true, grounded: question}
      # An assumption about everyday word problems, which catches a subtraction the wrong way round.
      - oracle: {assert: answer >= 0, message: the answer is negative}
