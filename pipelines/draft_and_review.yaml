# The starter is a poor judge. For real work, give the judge a larger one: {judge: ..., model: SPEC}.
description: Draft a reply to a customer, and redraft it until a judge accepts it
model: starter
inputs:
  message: {type: text, default: My parcel is a week late and nobody has told me why.}
steps:
  draft:
    complete: "Customer: {{ message }}\nSupport:"
    examples:
      - message: The vase arrived in pieces.
        reply: I am sorry that your vase arrived broken. We will send you a new one today.
      - message: I have been on hold for an hour.
        reply: I am sorry that you had to wait so long. We will call you back within ten minutes.
    stop: "\n"
    max_tokens: 80
  reply:
    value: draft
    checks:
      - oracle:
          judge: "Message: {{ reply }}\n\nDoes the message say sorry? {{ format }}"
          message: Say sorry, and say what we will do.    # what the next draft is told
    retry: {from: draft, times: 2}    # a failure here redoes the draft, and then this step
    on_fail: flag          # if no draft passes, keep the last and mark the row
