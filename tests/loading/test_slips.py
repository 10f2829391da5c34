"""Pipelines that would run, and quietly do something other than what was meant."""

import pytest

import chainflow
from chainflow import testing

SORTED = """
inputs: {text: text, maybe: {type: a | b, default: null}}
steps:
  ok: {prompt: x, output: yes | no}
  sure: {prompt: x, output: boolean}
  level: {prompt: x, output: 0 | 1 | 2}
  found: {prompt: x, output: {kind: billing | bug, other: optional a | b}}
  loose: {prompt: x, output: a | b, on_fail: {use: '"unknown"'}}
  last: """


def messages(pipeline):
    with pytest.raises(chainflow.PipelineError) as caught:
        chainflow.load(pipeline)
    return [f"{mistake.message}; {mistake.hint}" for mistake in caught.value.mistakes]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (
            "{value: 1, when: ok}",
            """'ok' always counts as true, even when it is "no"; write ok ==""",
        ),
        ("{value: 1, when: sure and ok}", "'ok' always counts as true"),
        ("{value: not ok}", "'ok' always counts as true"),
        ("{value: 1 if found.kind else 2}", "'found.kind' always counts as true"),
        ("{prompt: '{% if ok %}a{% endif %}'}", "'ok' always counts as true"),
        ("{value: 1, checks: [oracle: {assert: ok}]}", "'ok' always counts as true"),
        ("""{value: 'found.kind == "biling"'}""", 'never "biling"; did you mean "billing"?'),
        ("""{value: '"Bug" != found.kind'}""", 'never "Bug"; did you mean "bug"?'),
        ("""{value: 'ok in ["yes", "maybe"]'}""", 'never "maybe"; it is one of ["yes", "no"]'),
        ("{value: ok == true}", "'ok' is never true"),
        ("""{value: 'sure == "yes"'}""", """'sure' is never "yes"; it is one of [true, false]"""),
        ("""{value: 'level == "1"'}""", """'level' is never "1"; did you mean 1?"""),
        (
            "{prompt: 'Sort {text}. {{ format }}'}",
            "{text} would be sent as it stands",
        ),
        ("{prompt: '{{ ok }} Sort {text}'}", "{text} would be sent as it stands"),
        ("{system: 'Sort {text}', prompt: Go}", "{text} would be sent as it stands"),
        ("{prompt: x, output: optional a | b, examples: [reply: c]}", 'output cannot be "c"'),
        ("{value: found[0].kind}", "an expression that holds [ ] needs quotes"),
        ("{prompt: x, output: a | b, examples: [reply: c]}", 'output cannot be "c"'),
        ("{prompt: x, examples: {from: [reply: c], pick: similar}}", "`pick: similar` needs `n`"),
    ],
)
def test_a_slip_is_reported(step, message):
    (found,) = messages(SORTED + step + "\n")
    assert message in found


@pytest.mark.parametrize(
    "step",
    [
        "{value: ok}",
        "{value: 1, when: sure and level and found.other and maybe}",
        """{value: 'ok == "no" or level in [0, 2] or sure == false or ok == null'}""",
        """{value: 'loose == "unknown"'}""",
        r"{prompt: 'Write \boxed{text}, {last} or { text }.'}",
        "{prompt: '{% raw %}{text}{% endraw %}'}",
        "{prompt: 'Greet {text}', checks: [oracle: {assert: text}]}",
        "{value: {when: ok, assert: ok}}",
        """{prompt: '{% for ok in [1] %}{% if ok and ok != "x" %}a{% endif %}{% endfor %}'}""",
        "{prompt: 'Fill in {ok} for {{ text }}'}",
    ],
)
def test_what_may_be_meant_is_left_alone(step):
    assert "last" in chainflow.load(SORTED + step + "\n").nodes


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("q,label\n1,a\n", ["e.csv: there is no column 'reply'; the columns are: 'q', 'label'"]),
        ("q,reply\n", ["e.csv has no rows"]),
        ("q,reply\n1,a\n2,b,c\n", ["e.csv:3: the row has 3 cells"]),
        ("q,reply\n" + "1,\n" * 500, [f"example {n}: its 'reply' is empty" for n in (1, 2, 3)]),
    ],
)
def test_a_bad_table_of_examples_is_reported_briefly(write, text, expected):
    write("e.csv", text)
    found = messages(
        write("p.yaml", "inputs: {q: text}\nsteps: {a: {prompt: '{{ q }}', examples: e.csv}}")
    )
    assert all(part in message for part, message in zip(expected, found, strict=True))


@pytest.mark.parametrize(
    ("name", "text", "output", "shown"),
    [
        ("e.csv", "q;reply\n1,5;2,25\n", "number", "1.5 2.25"),
        ("e.csv", "q,reply\n1,\n", "optional a | b", "1 null"),
        ("e.jsonl", '{"q": 1, "reply": null}', "optional number", "1 null"),
    ],
)
def test_a_tables_replies_are_shown_as_the_model_should_write_them(
    write, name, text, output, shown
):
    write(name, text)
    step = f"{{complete: '{{{{ q }}}}', output: {output}, examples: {name}}}"
    result = testing.run(
        write("p.yaml", f"inputs: {{q: number}}\nsteps: {{a: {step}}}"), {"q": 7}, {"a": "null"}
    )
    assert testing.prompts(result, "a")[0] == f"{shown}\n\n7"


def test_a_cell_that_reads_false_but_would_count_as_true_is_reported(write):
    write("e.csv", "urgent,reply\nFALSE,Later\n")
    source = """steps:
      urgent: {value: 1 > 2%s}
      a: {prompt: '{%% if urgent %%}Hurry{%% else %%}Relax{%% endif %%}', examples: e.csv}
    """
    assert "which counts as true" in messages(write("p.yaml", source % ""))[0]
    plan = chainflow.load(write("p.yaml", source % ", output: boolean"))
    assert plan.nodes["a"].shots[0].prompt == "Relax"


def test_a_filter_named_in_text_cannot_be_random():
    result = testing.run({"steps": {"a": {"value": "[[1, 2]] | map('random') | list"}}}, {}, {})
    assert "random" in result.failures[0].message
