"""Every verdict against every policy."""

import asyncio

import pytest

import chainflow
from chainflow import testing
from support.rows import failed_checks, run, run_step


class Fixed(chainflow.Check):
    shorthand = "outcome"
    outcome: str

    def run(self, subject):
        if self.outcome == "raise":
            raise KeyError("broken")
        return None if self.outcome == "nothing" else chainflow.Verdict(self.outcome, "because")


def run_checks(checks, **settings):
    step = {"prompt": "Go", "checks": checks, **settings}
    plan = chainflow.load({"steps": {"a": step, "b": {"value": "a"}}}, checks={"fixed": Fixed})
    result = testing.run(plan, {}, {"a": "mine"})
    return result.status, result.outputs["b"], result.usage.calls


USE = {"use": "'other'"}
AFTER_FAILING = [("stop", "failed", None), ("flag", "flagged", "mine"), (USE, "flagged", "other")]


@pytest.mark.parametrize("retry", [0, 2])
@pytest.mark.parametrize("on_the_check", [False, True])
@pytest.mark.parametrize(("policy", "status", "value"), AFTER_FAILING)
@pytest.mark.parametrize("outcome", ["pass", "abstain", "fail", "error", "raise", "nothing"])
def test_verdict_against_policy(outcome, policy, status, value, on_the_check, retry):
    check = {"fixed": outcome} | ({"on_fail": policy} if on_the_check else {})
    got = run_checks([check], retry=retry, **({} if on_the_check else {"on_fail": policy}))
    if outcome in ("pass", "abstain"):
        assert got == ("ok", "mine", 1)
    elif outcome == "fail":
        assert got == (status, value, 1 if on_the_check else 1 + retry)
    else:
        assert got == ("error", None, 1)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("policies", "expected"),
    [
        (["stop", None], ("failed", None, 1)),
        ([None, USE], ("flagged", "other", 2)),
        ([None, "flag"], ("flagged", "mine", 2)),
        ([USE, "flag"], ("flagged", "other", 1)),
    ],
)
def test_the_strictest_policy_wins(policies, expected, order):
    checks = [{"fixed": "fail", "on_fail": policy} for policy in policies[::order]]
    assert run_checks(checks, retry=1, on_fail="flag") == expected


def test_all_checks_run_and_only_the_last_attempt_is_reported():
    result = run_step("checks: [calculator, regex: done], retry: 1", "1+1=3", "ok\n2+2=5")
    assert [failure.to_dict() for failure in result.failures] == [
        {"step": "a", "check": "calculator", "line": 2, "message": "2+2 is 4, not 5"},
        {
            "step": "a",
            "check": "regex",
            "line": None,
            "message": "the text does not contain the pattern done",
        },
    ]


def test_a_retry_that_passes_leaves_the_row_ok():
    result = run_step("output: number, retry: 3", "dunno", "4")
    assert (result.status, result.outputs, result.failures) == ("ok", {"a": 4}, ())


def test_a_check_with_its_own_policy_does_not_steer_the_retry():
    result = run_step("checks: [regex: x, {calculator: , on_fail: flag}], retry: 1", "1+1=3")
    assert "is 2" not in testing.prompts(result)[1]


def test_flag_with_no_value_to_keep_skips_what_needs_it():
    result = run(
        "steps: {a: {prompt: Go, output: number, on_fail: flag}, b: {prompt: '{{ a }}'}}", a="hm"
    )
    assert (result.status, result.outputs, result.usage.calls) == ("flagged", {"b": None}, 1)


def test_no_default_stands_in_for_a_failed_step():
    result = run(
        """
        steps:
          first: {value: 1}
          a: {prompt: "{{ first }}", output: number}
        outputs: {first: first, a: a | default(0), tries: steps.a.attempts}
        """,
        a="hm",
    )
    assert (result.status, result.outputs) == ("failed", {"first": 1, "a": None, "tries": 1})


def test_a_back_end_that_cannot_repair_is_given_feedback_instead():
    result = run_step("checks: [calculator: {repair: true}]", "17 * 24 = 398", "17 * 24 = 408")
    assert (result.status, result.outputs) == ("ok", {"a": "17 * 24 = 408"})


class Unconstrained(chainflow.Backend):
    async def generate(self, request):
        return chainflow.Reply(["[1, 1]", "[1, 2]"][request.turn], fallback="uniqueItems")


def test_a_schema_that_cannot_be_enforced_is_checked_and_retried():
    with chainflow.Session(Unconstrained()) as session:
        result = session.run("steps: {a: {prompt: Go, output_schema: {uniqueItems: true}}}")
    assert result.outputs == {"a": [1, 2]}
    assert testing.calls(result)[0].reply.fallback == "uniqueItems"


REVIEW = """
    steps:
      topic: {prompt: Topic}
      aside: {prompt: "{{ topic }}"}
      draft: {prompt: "Write on {{ topic }}"}
      title: {prompt: "{{ draft }}", checks: [{regex: second, on_fail: flag}]}
      review:
        value: draft
        checks: [regex: good]
        retry: {times: 2, from: draft}
    outputs: [draft, title]
"""


def test_retry_from_redoes_the_ancestor_and_exactly_what_depends_on_it():
    result = run(
        REVIEW,
        topic="t",
        aside="x",
        draft=["bad", "good"],
        title=lambda r: r.as_text() + " second" * ("good" in r.as_text()),
    )
    assert (result.status, result.outputs) == ("ok", {"draft": "good", "title": "good second"})
    assert [len(testing.calls(result, step)) for step in ("topic", "aside", "draft")] == [1, 1, 2]
    assert "does not contain the pattern good" in testing.prompts(result, "draft")[1]


def test_going_back_is_bounded():
    result = run(REVIEW, topic="t", aside="x", draft="bad", title="second")
    assert (result.status, failed_checks(result)) == ("failed", ["regex"])
    assert [call.address.attempt for call in testing.calls(result, "draft")] == [1, 2, 3]


@pytest.mark.parametrize(
    ("limits", "calls"), [("{calls: 3}", 3), ("{tokens: 5}", 3), ("{calls: 0}", 0)]
)
def test_limits_end_a_row_whatever_its_policy(limits, calls):
    yaml = f"""
        limits: {limits}
        steps:
          a: {{prompt: Go, checks: [regex: never], retry: 9, on_fail: flag}}
    """
    result = run(yaml, a="two words")
    assert (result.status, failed_checks(result), result.usage.calls) == (
        "failed",
        ["limits"],
        calls,
    )


def test_limits_count_judges_and_nested_pipelines(write):
    write("inner.yaml", "steps: {b: {prompt: Go, checks: [oracle: {judge: 'Good?'}]}}")
    yaml = "limits: {calls: 3}\nsteps: {a: {pipeline: inner.yaml, for_each: [1, 2], on_fail: flag}}"
    result = run(yaml, b="x", judge="yes")
    assert (result.status, failed_checks(result)) == ("failed", ["limits"])


def test_a_nested_pipelines_own_limit_fails_only_its_step(write):
    write("inner.yaml", "limits: {calls: 0}\nsteps: {b: {prompt: Go}}")
    result = run("steps: {a: {pipeline: inner.yaml, on_fail: {use: 0}}}")
    assert (result.status, result.outputs) == ("flagged", {"a": 0})


def test_all_the_items_that_fail_send_their_feedback_back_together():
    yaml = """
        steps:
          numbers: {prompt: Go, output: [number]}
          each:
            for_each: numbers
            value: item
            checks: [oracle: {assert: item > 0}]
            retry: {from: numbers}
    """
    result = run(yaml, numbers=["[-1, -2, 3]", "[1, 2]"])
    assert result.outputs == {"each": [1, 2]}
    assert all(f"{n} is not right" in testing.prompts(result)[1] for n in (-1, -2))


def test_nothing_is_sent_back_in_a_row_that_has_failed_anyway():
    def failing_after(seconds):
        return lambda value: asyncio.sleep(seconds, result=False)

    result = run(
        """
        steps:
          first: {value: 1}
          bad: {value: 2, checks: [oracle: {python: fail_soon}]}
          sender: {value: first, checks: [oracle: {python: fail_later}], retry: {from: first}}
        outputs: [first]
    """,
        functions={"fail_soon": failing_after(0.01), "fail_later": failing_after(0.1)},
    )
    assert result.outputs == {"first": 1}
    assert [failure.step for failure in result.failures] == ["bad", "sender"]


class Endless(chainflow.Backend):
    written = 0

    async def generate(self, request):
        for count in range(1, request.settings.max_tokens + 1):
            self.written += 1
            await asyncio.sleep(0)
            if request.on_text("x"):
                return chainflow.Reply("x" * count, "halted", output_tokens=count)
        return chainflow.Reply("x" * count, "length", output_tokens=count)


def test_many_replies_at_once_share_the_limit_of_tokens():
    backend = Endless()
    with chainflow.Session(backend) as session:
        result = session.run("limits: {tokens: 100}\nsteps: {a: {prompt: Go, for_each: range(20)}}")
    assert failed_checks(result) == ["limits"]
    assert backend.written <= 120
