"""From a reply to a typed value, and from an input to one."""

import pytest

import chainflow
from chainflow import testing
from support.rows import failed_checks, run, run_step


@pytest.mark.parametrize(
    ("output", "reply", "value"),
    [
        ("text", "  hi \n", "hi"),
        ("number", "The answer is $1,440.50!", 1440.5),
        ("number", "3/4", 0.75),
        ("integer", "**18**", 18),
        ("boolean", "Yes.", True),
        ("yes | no", "No", "no"),
        ("1 | 2 | 3", "2", 2),
        ("billing | bug", "It is a Bug.", "bug"),
        ("optional number", "null", None),
        ("json", 'Here:\n```json\n{"a": "}"}\n```\nDone.', {"a": "}"}),
        ("[integer]", "[1, 2.0]", [1, 2]),
        ("{a: text, b: optional number}", '{"a": "x"}', {"a": "x", "b": None}),
        ("'optional [text]'", '["x"]', ["x"]),
    ],
)
def test_a_reply_is_read_as_its_type(output, reply, value):
    result = run_step(f"output: {output}", reply)
    assert (result.status, result.outputs) == ("ok", {"a": value})
    assert type(result.outputs["a"]) is type(value)


@pytest.mark.parametrize(
    ("output", "reply", "message"),
    [
        ("number", "I do not know", "no answer"),
        ("integer", "2.5", "2.5 is not a whole number"),
        ("billing | bug", "billing or bug", "one of: billing, bug"),
        ("json", '{"a": [1, 2', "JSON"),
        ("{a: [{n: number}]}", '{"a": [{"n": true}]}', "a[0].n: true is not a number"),
        ("{a: text}", "{}", "the field a is missing"),
        ("{a: text}", '{"a": "x", "b": 1}', "the field b is not one of a"),
    ],
)
def test_a_reply_of_the_wrong_type_fails(output, reply, message):
    result = run_step(f"output: {output}", reply)
    assert (result.status, result.outputs, failed_checks(result)) == (
        "failed",
        {"a": None},
        ["output"],
    )
    assert message in result.failures[0].message


def test_reasoning_reads_the_conclusion_and_keeps_the_text():
    result = run(
        """
        steps:
          a: {prompt: Go, reasoning: true, output: number}
        outputs: {value: a, text: steps.a.text}
        """,
        a="so 6 are left after 2 days. Answer: 6",
    )
    assert result.outputs == {"value": 6, "text": "so 6 are left after 2 days. Answer: 6"}


@pytest.mark.parametrize(
    "reply", ["<think>It is 9.</think>Seven", "It is 9.</think>\nSeven", "Seven<think>or 9"]
)
def test_thinking_is_kept_in_the_trace_and_unseen_by_checks(reply):
    result = run_step("checks: [regex: {pattern: '9', absent: true}]", reply)
    assert (result.status, result.outputs) == ("ok", {"a": "Seven"})
    assert testing.calls(result)[0].reply.text == reply


def test_a_reply_that_only_thinks_fails():
    assert failed_checks(run_step("output: text", "<think>Hmm")) == ["output"]


class CutOff(chainflow.Backend):
    async def generate(self, request):
        return chainflow.Reply("12", "length")


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ("max_tokens: 2", "ok"),
        ("output: text", "failed"),
        ("max_tokens: 2, output: number", "failed"),
        ("max_tokens: 2, reasoning: true", "failed"),
    ],
)
def test_cut_off_text_passes_only_under_the_authors_own_cap(settings, status):
    yaml = f"steps: {{a: {{prompt: Go, {settings}}}}}\noutputs: {{cut: steps.a.truncated}}"
    with chainflow.Session(CutOff()) as session:
        result = session.run(yaml)
    assert (result.status, result.outputs) == (status, {"cut": True})
    assert failed_checks(result) == ([] if status == "ok" else ["max_tokens"])


@pytest.mark.parametrize(
    ("kind", "given", "value"),
    [
        ("text", "007", "007"),
        ("text", "1,000", "1,000"),
        ("text", 42, "42"),
        ("number", "1,000.5", 1000.5),
        ("boolean", "No", False),
        ("[text]", ["a", "b"], ["a", "b"]),
        ("[number]", "[1, 2]", [1, 2]),
        ("json", "[1]", "[1]"),
        ("optional number", "", None),
        ("{type: text, size: number}", {"type": "a", "size": 1}, {"type": "a", "size": 1}),
        ("{type: number, default: 3}", None, 3),
    ],
)
def test_an_input_is_taken_as_its_type(kind, given, value):
    assert (
        run(f"inputs: {{x: {kind}}}\nsteps: {{a: {{value: x}}}}", {"x": given}).outputs["a"]
        == value
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "the input 'count' is missing"),
        ({"count": "12,5"}, "input 'count': \"12,5\" is not a number"),
        ({"count": float("nan")}, "not a number that JSON can hold"),
        ({"count": 1, "Questoin": "x"}, "did you mean 'question'"),
    ],
)
def test_a_bad_input_is_named(given, message):
    yaml = "inputs: {count: number, question: {type: text, default: q}}\nsteps: {a: {value: count}}"
    with pytest.raises(chainflow.InputError, match=message):
        run(yaml, given)


def test_output_parses_and_validates_on_steps_with_no_model():
    result = run("""
        steps:
          a: {value: '"It comes to $5."', output: number}
          third: {value: 1 / 3}
          b: {value: third * 3 + a}
          c: {value: [b], output: [text]}
        outputs: [b, third]
    """)
    assert result.outputs == {"b": 6, "third": 1 / 3}
    assert type(result.outputs["third"]) is float
    assert str(result.failures[0]) == "c, output: [0]: 6 is not text"
