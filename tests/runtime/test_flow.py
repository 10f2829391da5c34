"""Branches, fan-out, functions and nested pipelines."""

import asyncio
import threading
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import chainflow
from chainflow import testing
from chainflow.runtime.schedule import Schedule
from support.rows import failed_checks, run

BRANCHES = """
    inputs: {n: number}
    steps:
      big: {when: n > 9, value: '"big"'}
      small: {when: n <= 9, value: {size: '"small"'}}
      needs_big: {prompt: "{{ big }}"}
      join: {prompt: "{{ big | default(small.size) }} {{ steps.big.status }}"}
"""


def test_a_skip_spreads_and_a_join_runs_once_after_both_branches():
    result = run(BRANCHES, {"n": 1}, join="done")
    assert (result.status, result.outputs) == ("ok", {"needs_big": None, "join": "done"})
    assert testing.prompts(result) == ["small skipped"]


@pytest.mark.parametrize(
    "use",
    [
        "a",
        "[a]",
        "a.b",
        "a == 1",
        "a | length",
        "a ~ ''",
        "a + 1",
        "a | abs",
        "a | round",
        "len(a)",
        "a is none",
        "a is string",
        "a | tojson",
        "a | upper",
        "a | int",
        "1 in [a]",
        "a | first",
        "a | items",
    ],
)
def test_a_skipped_value_never_becomes_a_silent_none(use):
    steps = {"a": {"when": False, "value": 1}, "b": {"value": use}}
    result = testing.run({"steps": steps, "outputs": {"b": "steps.b.status"}})
    assert result.outputs == {"b": "skipped"}


def test_a_step_starts_when_its_own_parents_settle_and_a_slow_function_blocks_nothing():
    released = threading.Event()
    result = run(
        """
        steps:
          slow: {python: wait}
          first: {value: 1}
          second: {python: release, when: first}
        """,
        functions={"wait": lambda: released.wait(30), "release": released.set},
    )
    assert result.outputs["slow"] is True


def test_after_a_failure_no_step_starts_but_those_under_way_finish():
    async def slow():
        await asyncio.sleep(0.02)
        return "finished"

    result = run(
        """
        steps:
          bad: {value: '"x"', output: number}
          slow: {python: slow}
          later: {value: slow}
        outputs: [slow, later]
        """,
        functions={"slow": slow},
    )
    assert (result.status, result.outputs) == ("failed", {"slow": "finished", "later": None})


def test_the_seconds_limit_ends_a_row_that_hangs():
    never = threading.Event()
    result = run(
        "limits: {seconds: 0.05}\nsteps: {a: {python: hang}}", functions={"hang": never.wait}
    )
    never.set()
    assert str(result.failures[0]) == "a, limits: the limit of 0.05 seconds is used up"


def test_functions_get_plain_copies_and_may_return_rich_values():
    @dataclass
    class Sale:
        day: date
        price: Decimal

    def sell(prices):
        assert type(prices[0]) is float
        return Sale(date(2024, 1, 5), Decimal(str(prices.pop())))

    yaml = """
        steps:
          prices: {value: [0.1 + 0.2]}
          sale: {python: sell, with: {prices: prices}}
        outputs: [prices, sale]
    """
    assert run(yaml, functions={"sell": sell}).outputs == {
        "prices": [0.3],
        "sale": {"day": "2024-01-05", "price": 0.3},
    }


@pytest.mark.parametrize(
    "error",
    [KeyError("k"), StopIteration(), SystemExit(1), TimeoutError(), asyncio.CancelledError()],
)
def test_a_function_that_raises_makes_the_row_an_error_and_is_not_called_again(error):
    calls = []

    def broken():
        calls.append(1)
        raise error

    result = run("steps: {a: {python: f, retry: 2, on_fail: flag}}", functions={"f": broken})
    assert (result.status, calls) == ("error", [1])
    assert type(error).__name__ in result.failures[0].message


def test_for_each_runs_its_items_together_and_keeps_their_order():
    barrier = threading.Barrier(3, timeout=30)

    def meet(word):
        barrier.wait()
        return word.upper()

    yaml = 'steps: {a: {for_each: ["x", "y", "z"], python: meet, with: {word: item}}}'
    assert run(yaml, functions={"meet": meet}).outputs == {"a": ["X", "Y", "Z"]}


@pytest.mark.parametrize("value", ["item + previous | default(0)", "item + (previous or 0)"])
def test_previous_runs_the_items_in_order(value):
    result = run(f"steps:\n  a:\n    for_each: range(5)\n    when: item != 2\n    value: {value}")
    assert result.outputs == {"a": [0, 1, 4, 8]}


def test_previous_is_undefined_on_the_first_item():
    result = run("steps: {a: {for_each: [1], value: previous + 1}}")
    assert "no `previous` on the first item" in result.failures[0].message


def test_each_item_is_checked_and_retried_and_a_failure_names_its_item():
    def reply(request):
        return "1" if request.address.item != 1 and request.address.attempt == 2 else "hm"

    yaml = "steps: {a: {for_each: [1, 2, 3], prompt: '{{ item }}', output: number, retry: 1, %s}}"
    failed = run(yaml % "on_fail: stop", a=reply)
    assert (failed.status, failed.outputs, failed.failures[0].item) == ("failed", {"a": None}, 1)
    assert run(yaml % "on_fail: {use: -item}", a=reply).outputs == {"a": [1, -2, 1]}


def test_for_each_over_nothing_gives_an_empty_list_and_over_text_an_error():
    assert run("steps: {a: {for_each: [], prompt: Go}}").outputs == {"a": []}
    assert "needs a list" in run("steps: {a: {for_each: '\"ab\"', value: 1}}").failures[0].message


def test_long_chains_and_long_lists_run():
    steps = {"s0": {"for_each": "range(10000)", "value": "item"}, "s1": {"value": "s0 | sum"}}
    steps |= {f"s{n}": {"value": f"s{n - 1} + 1"} for n in range(2, 1001)}
    assert testing.run({"steps": steps}).outputs == {"s1000": 49995000 + 999}


INNER = """
    inputs: {n: number}
    steps:
      twice: {prompt: '{{ n }}', output: number, checks: [oracle: {equals: 2 * n}], %s}
"""


def test_a_nested_pipeline_gives_its_outputs(write):
    write("inner.yaml", INNER % "")
    result = run(
        "steps: {a: {pipeline: inner.yaml, for_each: [1, 2], with: {n: item}}}", twice=["2", "4"]
    )
    assert result.outputs == {"a": [{"twice": 2}, {"twice": 4}]}
    calls = testing.calls(result, "a.twice")
    assert [call.address.within.item for call in calls] == [0, 1]


@pytest.mark.parametrize(("policy", "status"), [("stop", "failed"), ("flag", "flagged")])
def test_what_goes_wrong_inside_a_nested_pipeline_shows_in_the_row(write, policy, status):
    write("inner.yaml", INNER % f"on_fail: {policy}")
    result = run("steps: {a: {pipeline: inner.yaml, with: {n: 1}}}", twice="3")
    assert (result.status, result.failures[0].step, failed_checks(result)) == (
        status,
        "a.twice",
        ["oracle"],
    )


def test_a_nested_pipeline_can_be_retried_whole(write):
    write("inner.yaml", INNER % "")
    result = run("steps: {a: {pipeline: inner.yaml, with: {n: 1}, retry: 1}}", twice=["3", "2"])
    assert (result.status, result.outputs) == ("ok", {"a": {"twice": 2}})


@given(st.data())
def test_the_schedule_starts_each_step_once_and_only_after_its_parents(data):
    size = data.draw(st.integers(1, 8))
    parents = [data.draw(st.sets(st.integers(0, n - 1))) if n else () for n in range(size)]
    steps = {f"s{n}": {"value": [f"s{p}" for p in of]} for n, of in enumerate(parents)}
    plan = chainflow.load({"steps": steps})
    schedule, running, settled, redos = Schedule(plan), [], set(), 3
    while True:
        for name in schedule.take_ready():
            assert name not in {*running, *settled}
            assert settled >= set(plan.nodes[name].parents)
            running.append(name)
        if not running:
            break
        name = running.pop(data.draw(st.integers(0, len(running) - 1)))
        ancestors = sorted(nx.ancestors(plan.graph, name))
        if redos and ancestors and data.draw(st.booleans()):
            origin = data.draw(st.sampled_from(ancestors))
            schedule.reopen(origin, reopened := plan.downstream(origin))
            running, redos = [n for n in running if n not in reopened], redos - 1
            settled -= reopened
        else:
            schedule.settle(name)
            settled.add(name)
    assert settled == set(steps)


@pytest.mark.parametrize(
    ("step", "status"),
    [
        ("value: 5, checks: [oracle: {assert: false, message: '{{ s }}'}]", "failed"),
        ("prompt: '{{ s if feedback }}', checks: [regex: never], retry: 1", "error"),
        (
            "for_each: [0, 1], value: item and s, checks: [regex: x], on_fail: flag",
            "flagged",
        ),
    ],
)
def test_a_skip_never_hides_a_failure(step, status):
    assert run(f"steps: {{s: {{when: false, value: 1}}, a: {{{step}}}}}", a="x").status == status


def test_a_step_whose_items_all_need_a_skipped_value_is_skipped():
    result = run("steps: {s: {when: false, value: 1}, a: {for_each: [1], value: s}}")
    assert (result.status, result.outputs) == ("ok", {"a": None})


def test_a_skip_spreads_out_of_a_nested_pipeline(write):
    write("inner.yaml", "steps: {n: {when: false, value: 1}}")
    result = run("""
        steps: {a: {pipeline: inner.yaml}, b: {value: a.n + 1}}
        outputs: {a: a, b: steps.b.status}
    """)
    assert result.outputs == {"a": {"n": None}, "b": "skipped"}


@pytest.mark.parametrize("settings", ["samples: 3", "retry: 1, checks: [regex: never]"])
def test_the_models_in_a_nested_pipeline_sample_in_a_vote_or_a_retry(write, settings):
    write("inner.yaml", "steps: {b: {prompt: Go}}")
    result = run(f"steps: {{a: {{pipeline: inner.yaml, {settings}}}}}", b="x")
    assert testing.calls(result)[-1].settings.temperature > 0


def test_the_seconds_limit_also_holds_for_steps_that_never_wait():
    steps = "{a: {value: range(99999) | map('string') | list | length}}"
    assert failed_checks(run(f"limits: {{seconds: 0.0001}}\nsteps: {steps}")) == ["limits"]
