# Map, then reduce. Only the notes have to fit in the model's context together.
description: Summarize a long text piece by piece, then summarize the notes
model: starter
inputs:
  text:
    type: text
    default: |
      The town's library closed in March after a storm tore off part of its roof. Rain soaked the
      upper floor for two days, and about four thousand books were lost. The council had no money
      set aside for the repair, and at first it expected the building to stay shut for years.

      Volunteers raised the money for a new roof over the summer. They held book sales and concerts,
      and a builder gave the timber at cost. Schools ran a sponsored reading week, which brought in
      more than any other event. By August the fund had reached its goal.

      The library reopened in November with longer hours and a new room for children. Nearby
      towns gave enough books to fill the empty shelves. Twice as many people now visit each week as
      did before the storm, and the council has promised to inspect the roof every year.
steps:
  notes:
    for_each: text | chunks(400)    # in characters; a larger model can take far more
    system: Summarize the text in one short sentence.
    prompt: "{{ item }}"
    max_tokens: 60
  gist:
    # Asked to summarize in a chat turn, a model this small only repeats the notes.
    complete: "{{ notes | join(' ') }}\n\nIn summary,"
    stop: "\n"
    max_tokens: 120
outputs:
  summary: '"In summary, " ~ gist'
