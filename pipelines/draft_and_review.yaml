# The starter is a poor judge. For real work, give the judge a larger one: {judge: ..., model: SPEC}.
description: Draft a reply to a customer, and redraft it until a judge accepts it
model: starter
inputs:
  message: {type: text, default: My parcel is a week late and nobody has told me why.}
steps:
  draft:
    system: You work in customer support. Reply in two sentences.
    prompt: "{{ message }}"
    max_tokens: 120
  reply:
    value: draft
    checks:
      - oracle:
          judge: Would a helpful support agent say "{{ reply }}"?
          message: the reply should say sorry and offer help    # what the next draft is told
    retry: {from: draft, times: 2}    # a failure here redoes the draft, and then this step
    on_fail: flag          # if no draft passes, keep the last and mark the row
