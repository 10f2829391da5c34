description: Draft a reply to a customer, and redraft it until a judge accepts it
model: starter
inputs:
  message: {type: text, default: My parcel is a week late and nobody has told me why.}
steps:
  draft:
    complete: "Customer: {{ message }}\nSupport:"
    stop: "\n"
    max_tokens: 80
  reply:
    value: draft
    checks:
      - oracle:
          judge: "{{ reply }}\n\nIs this message polite? {{ format }}"
          message: Be polite.
    retry: {from: draft, times: 2}
    on_fail: flag
