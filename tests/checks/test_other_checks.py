"""schema, regex, agreement and oracle, and users' own checks."""

import pytest

import chainflow
from chainflow import testing
from chainflow.events import Attempt
from support.rows import failed_checks, run, run_step

ORDER = '{"id": "A-123456", "items": [{"sku": "x1"}, {"sku": "Y"}], "note": null}'


@pytest.mark.parametrize(
    ("check", "reply", "status"),
    [
        ("schema: {required: [id]}", f"Sure: {ORDER}", "ok"),
        ("schema: {required: [total]}", ORDER, "failed"),
        ("schema: {type: object}", "no JSON here", "failed"),
        (r"regex: '\d{6}'", ORDER, "ok"),
        (r"regex: {pattern: '\d+', full: true}", "12a", "failed"),
        ("regex: {pattern: sorry, absent: true}", "fine", "ok"),
        ("regex: {pattern: sorry, absent: true}", "so sorry", "failed"),
        ("regex: '^(a|aa)+$'", "a" * 200 + "b", "error"),
        ("schema: {pattern: '^(a|aa)+$'}", '"' + "a" * 200 + 'b"', "error"),
        ("oracle: {equals: 1440}", "$1,440", "ok"),
        ("oracle: {equals: '\"paris\"'}", "Lyon", "failed"),
        ("oracle: {equals: '\"$5\"'}", "€5", "failed"),
        ("oracle: {assert: a | length < 3}", "long", "failed"),
        ("oracle: {assert: '\"x\" in steps.a.text'}", "x", "ok"),
        ("oracle: {assert: a > 3}", "text", "error"),
    ],
)
def test_verdicts_on_text(check, reply, status):
    assert run_step(f"checks: [{{{check}}}]", reply).status == status


@pytest.mark.parametrize(
    ("field", "status"),
    [
        ("id", "ok"),
        ("items.0.sku", "ok"),
        ("items.sku", "failed"),
        ("note", "failed"),
        ("di", "error"),
    ],
)
def test_regex_on_a_field(field, status):
    check = rf"regex: {{pattern: '\d', field: {field}}}"
    assert run_step(f"output: json, checks: [{check}]", ORDER).status == status


def test_a_forbidden_pattern_is_located():
    result = run_step("checks: [regex: {pattern: sor+y, absent: true}]", "Hello.\nSo sorry.")
    (attempt,) = [event for event in result.trace if isinstance(event, Attempt)]
    assert (result.failures[0].line, attempt.text[slice(*attempt.findings[0].span)]) == (2, "sorry")


ROUTES = """
    steps:
      other: {value: 7351, when: %s}
      a: {prompt: Go, output: number, retry: 1, checks: [%s]}
"""


@pytest.mark.parametrize(
    "check",
    [
        "agreement: {with: other}",
        "oracle: {equals: other}",
        "oracle: {assert: a == 7351}",
        "oracle: {python: same, with: {expected: other}}",
        "oracle: {judge: 'Is {{ a }} equal to {{ other }}?'}",
    ],
)
def test_a_retry_is_never_told_the_expected_value(check):
    functions = {"same": lambda value, expected: value == expected}
    judge = ["No, it should be 7351.", "Yes"]
    result = run(ROUTES % ("true", check), functions=functions, a=["1", "7351"], judge=judge)
    assert (result.status, result.outputs["a"]) == ("ok", 7351)
    assert "7351" not in testing.prompts(result, "a")[1]


def test_a_check_that_needs_a_skipped_step_abstains():
    assert run(ROUTES % ("false", "agreement: {with: other}"), a="1").status == "ok"


def test_an_oracles_own_message_reaches_people_and_the_retry():
    result = run_step("retry: 1, checks: [oracle: {assert: false, message: 'Not {{ a }}'}]", "x")
    assert result.failures[0].message == "Not x"
    assert "Not x" in testing.prompts(result)[1]


@pytest.mark.parametrize(
    ("returned", "status", "message"),
    [
        ((False, "too short"), "failed", "too short"),
        (chainflow.Verdict("fail", "mine"), "failed", "mine"),
        (None, "error", "must return True, False"),
        ("yes", "error", "must return True, False"),
    ],
)
def test_what_an_oracle_function_may_return(returned, status, message):
    async def oracle(value):
        return returned

    yaml = "steps: {a: {value: 1, checks: [oracle: {python: f}]}}"
    result = run(yaml, functions={"f": oracle})
    assert result.status == status
    assert message in result.failures[0].message


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ("Yes.", "ok"),
        ("**No**, it is not.", "failed"),
        ("No doubt: the answer is yes.", "ok"),
        ("Maybe", "error"),
    ],
)
def test_a_judges_reply(reply, status):
    yaml = "steps: {a: {value: 1, checks: [oracle: {judge: 'Is {{ a }} odd? {{ format }}'}]}}"
    result = run(yaml, **{"a.judge": reply})
    assert result.status == status
    assert testing.prompts(result) == ["Is 1 odd? Answer with yes or no only."]


OWN_CHECK = """
    from chainflow.check import Check, Expression, Verdict

    class Shorter(Check):
        shorthand = "than"
        than: Expression

        def run(self, subject):
            fits = len(subject.text) < self.than.evaluate(subject.scope)
            return Verdict("pass") if fits else Verdict("fail", "too long")
"""
USES = "steps:\n  a:\n    prompt: Go\n    checks:\n      - %s: room\n  room: {value: 3}"


def test_a_check_from_a_file_can_refer_to_other_steps(write):
    write("mine.py", OWN_CHECK)
    assert run(USES % "mine.py:Shorter", a="ab").status == "ok"
    assert failed_checks(run(USES % "mine.py:Shorter", a="abc")) == ["Shorter"]


def test_a_check_from_an_entry_point(write, monkeypatch):
    write("site/plugged.py", OWN_CHECK)
    write("site/plugged-1.dist-info/METADATA", "Name: plugged\nVersion: 1")
    write(
        "site/plugged-1.dist-info/entry_points.txt", "[chainflow.checks]\nshorter = plugged:Shorter"
    )
    monkeypatch.syspath_prepend("site")
    assert failed_checks(run(USES % "shorter", a="abc")) == ["shorter"]
