description: Summarize a long text piece by piece, then summarize the summaries
model: starter
inputs: {text: text}
steps:
  notes:
    for_each: text | chunks(800)
    prompt: "{{ item }}\n\nSummarize this in one sentence."
    max_tokens: 60
  summary:
    prompt: "{{ notes | join(' ') }}\n\nSummarize this in two sentences."
    max_tokens: 100
