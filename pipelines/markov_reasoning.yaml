# A control with the form of reasoning and none of the skill: a word chain that picks each word from
# those that followed the last two in its corpus. Its answers are right only by luck.
description: Think, then answer, on a Markov chain that only imitates reasoning
model: markov:data/reasoning_corpus.txt
inputs:
  question: {type: text, default: A baker fills 17 trays with 24 rolls each. How many rolls are there in all?}
defaults: {temperature: 1}
steps:
  thinking:
    complete: "{{ question }}"
    stop: [" So the", " so the answer"]    # think, but do not conclude yet
    max_tokens: 12
  answer:
    complete: "{{ thinking.split()[-2:] | join(' ') }}"    # the last words seed the final text
    reasoning: true
    output: number
