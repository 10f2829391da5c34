import pytest

import chainflow
from chainflow.diagnosis import Groups
from chainflow.events import Scored
from chainflow.testing import Script, run

NEVER = {"checks": [{"oracle": {"assert": "false"}}]}
NUMBER = {"output": "number", "reasoning": True}


def chain(replies, **settings):
    """Each step reads the one before. Unless it is given checks, the last one always fails."""
    steps, before = {}, "question"
    for name in replies:
        steps[name], before = {"prompt": f"{{{{ {before} }}}}"} | settings.get(name, {}), name
    steps[before] = NEVER | steps[before]
    pipeline = {"inputs": {"question": "text"}, "steps": steps}
    return run(pipeline, {"question": "17 boxes of 24, and 2 more"}, replies)


def origin(replies, **settings):
    return chain(replies, **settings).why().origin.step


def test_a_row_that_is_ok_has_no_diagnosis():
    assert chain({"a": "fine"}, a={"checks": []}).why() is None


def test_a_slip_is_traced_from_the_check_that_noticed_it():
    why = chain({"a": "Boxes:\n17 * 24 = 398", "b": "398 + 2 = 400", "c": "400"}).why()
    assert why.to_dict() == {
        "row": 0,
        "noticed": {"step": "c", "check": "oracle", "line": None},
        "origin": {"step": "a", "evidence": "line 2: 17 * 24 is 408, not 398"},
        "unchecked": ["a", "b"],
        "spoiled": ["b", "c"],
    }
    assert "2 | 17 * 24 = 398" in why.short()
    assert "calculator" in why.origin.advice


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("17 * 24 = 398", "398 + 2 = 401", "a"),
        ("17 * 24 = 408", "408 + 2 = 411", "b"),
        ("17 * 24 = 398", "We have 17 * 24 = 398, so 398 + 2 = 400", "a"),
        ("398 = 17 * 24", "400", "a"),
        ("Multiplying 17 by 24 gives us 398.", "Two more make 400.", "a"),
        ("There are 398 pens (17 * 24).", "400", "a"),
        ("Red: 17 * 2 = 35. Blue: 24 * 2 = 48.", "83", "a"),
        ("6 * 7 = 41 is beside the point.\n17 * 24 = 408", "408 + 2 = 411", "b"),
        ("17 * 24 = 398. No: 17 * 24 = 408", "408 + 2 = 411", "b"),
        ("17 * 24 = 408", "480 + 2 = 482", "b"),
        ("17 * 24 = 398", "That should be 408, so 408 - 2 = 406", None),
        ("6 * 7 = 41\n17 * 24 = 408", "406", None),
        ("17 * 24 = 408", "408 - 2 = 406", None),
        ("red", "blue", None),
    ],
)
def test_only_a_wrong_number_that_flows_on_is_blamed(a, b, expected):
    assert origin({"a": a, "b": b, "c": "No."}) == expected


def test_an_oracle_that_quotes_the_right_result_does_not_excuse_the_slip():
    check = {"checks": [{"oracle": {"equals": 408}}]}
    assert origin({"z": "hm", "a": "17 * 24 = 398", "b": "many"}, b=check) == "a"


def test_a_conclusion_that_leaves_its_working_is_blamed():
    assert origin({"a": "17 * 24 = 408. The answer is 480.", "b": "482"}, a=NUMBER) == "a"


def test_an_attempt_that_was_retried_is_no_evidence():
    replies = {"a": ["17 * 24 = 398", "17 * 24 = 408"], "b": "408 + 2 = 398"}
    why = chain(replies, a={"checks": ["calculator"], "retry": 1}).why()
    assert (why.origin.step, why.unchecked, why.other_clues) == ("b", (), ())


def test_after_a_redo_only_the_last_pass_counts():
    replies = {"a": ["17 * 24 = 398", "17 * 24 = 408"], "b": ["400", "408 + 2 = 398"], "c": "398"}
    why = chain(replies, c={"retry": {"from": "a"}}).why()
    assert (why.origin.step, why.attempt) == ("b", 2)


def test_a_sample_that_lost_is_no_evidence():
    replies = {"a": ["17 * 24 = 398"] + ["17 * 24 = 408"] * 6, "b": "408 + 2 = 398"}
    assert origin(replies, a=NUMBER | {"samples": 7}) == "b"


@pytest.mark.parametrize(
    ("replies", "settings", "evidence"),
    [
        (["x", "y", "z", "x", "w"], {"samples": 5}, "weak"),
        (["x", "y"], {"samples": 2}, "tie"),
        ("x", {"checks": [{"regex": "y"}], "on_fail": "flag"}, "it went on"),
        ("x", {"checks": [{"regex": "y"}], "on_fail": {"use": "'z'"}}, "fallback"),
        ("", {}, "empty"),
    ],
)
def test_a_doubtful_step_upstream_is_blamed(replies, settings, evidence):
    why = chain({"a": "one", "b": replies, "c": "two", "d": "three"}, b=settings).why()
    assert (why.noticed.step, why.origin.step) == ("d", "b")
    assert evidence in why.origin.evidence


def test_text_cut_off_at_its_authors_cap_is_blamed():
    class Cutting(chainflow.Backend):
        async def generate(self, request):
            step = request.address.step
            return chainflow.Reply(f"from {step}", "length" if step == "b" else "end")

    steps = {"a": {"prompt": "?"}, "b": {"prompt": "{{ a }}", "max_tokens": 2}}
    with chainflow.Session(Cutting()) as session:
        why = session.run({"steps": steps | {"c": {"prompt": "{{ b }}"} | NEVER}}).why()
    assert str(why.origin) == "b: its reply was cut off at max_tokens, 2"


def test_weak_votes_in_two_branches_decide_nothing():
    vote = {"prompt": "?", "samples": 5}
    steps = {"a": vote, "b": vote, "c": {"prompt": "{{ a }} {{ b }}"} | NEVER}
    why = run({"steps": steps}, {}, {"a": list("xyzxw"), "b": list("xyzxw"), "c": "no"}).why()
    assert (why.origin.step, [clue.step for clue in why.other_clues]) == (None, ["a", "b"])


def test_a_check_that_abstained_leaves_its_step_unchecked():
    assert chain({"a": "no sums", "b": "x"}, a={"checks": ["calculator"]}).why().unchecked == ("a",)


def test_a_rejected_piece_is_blamed_on_the_step_where_it_first_appeared():
    check = {"checks": [{"regex": {"pattern": "secret", "absent": True}}]}
    replies = {"a": "Hello", "b": "the secret is out", "c": "a secret", "d": "Well,\nsecret"}
    why = chain(replies, d=check).why()
    assert (why.origin.step, why.noticed.line, why.quote.text) == ("b", 2, "secret")


def test_a_copied_value_is_blamed_on_its_maker_if_nothing_came_before():
    assert origin({"a": "bug", "b": "Bug.", "c": "bug"}) == "a"
    assert origin({"z": "some notes", "a": "bug", "b": "bug"}) is None


def test_the_step_that_lost_the_right_value_is_blamed():
    check = {"checks": [{"oracle": {"equals": 408}}]}
    assert origin({"z": "hm", "a": "It is 408.", "b": "17", "c": "17"}, c=check) == "b"


def test_slips_are_found_in_value_and_python_steps():
    pipeline = """
    steps:
      a: {value: "'17 * 24 = 408'"}
      b: {python: work, with: {text: a}}
      c: {value: b, output: number, reasoning: true}
      d: {value: c * 2, checks: [oracle: {equals: 820}]}
    """
    plan = chainflow.load(pipeline, functions={"work": lambda text: "408 + 2 = 401"})
    assert run(plan).why().origin.step == "b"


def test_a_step_that_broke_is_the_origin_unless_a_slip_fed_it():
    steps = {"a": {"prompt": "?"} | NUMBER, "b": {"value": "1 / a"}}
    assert run({"steps": steps}, {}, {"a": "3 - 3 = 0"}).why().origin.step == "b"
    assert run({"steps": steps}, {}, {"a": "4 - 3 = 0"}).why().origin.step == "a"


def test_the_slip_in_the_item_that_failed_is_the_one_named():
    each = {"prompt": "{{ item }}", "for_each": "[1, 2, 3]"} | NUMBER
    check = {"for_each": "a", "value": "item", "checks": [{"oracle": {"assert": "b < 50"}}]}
    replies = {"a": ["2 * 3 = 7", "5 * 9 = 54", "2 * 2 = 4"]}
    why = run({"steps": {"a": each, "b": check}}, {}, replies).why()
    assert str(why.origin) == "a[1]: line 1: 5 * 9 is 45, not 54"


def test_a_slip_is_followed_out_of_a_nested_pipeline(write):
    write("in.yaml", "steps:\n  x: {prompt: '?'}\n  y: {prompt: '{{ x }}', output: number}")
    steps = {"a": {"pipeline": "in.yaml"}, "b": {"value": "a.y + 1"} | NEVER}
    why = run({"steps": steps}, {}, {"x": "17 * 24 = 398", "y": "398"}).why()
    assert (why.origin.step, why.spoiled) == ("a.x", ("a.y", "a", "b"))


def test_a_limit_is_blamed_on_the_step_that_spent_it():
    steps = {"a": {"prompt": "?", "samples": {"max": 3, "stop": "never"}}, "b": {"prompt": "{{a}}"}}
    why = run({"limits": {"calls": 3}, "steps": steps}, {}, {"a": "x", "b": "y"}).why()
    assert (why.noticed.step, str(why.origin)) == ("b", "a: it used 3 of the 3 calls")


def test_a_row_with_bad_inputs_blames_no_step():
    with chainflow.Session(Script({})) as session:
        [result] = session.map({"inputs": {"n": "number"}, "steps": {"a": {"value": "n"}}}, [{}])
    assert (result.why().noticed.step, result.why().origin.step) == (None, None)


def test_a_row_that_passed_but_was_scored_wrong_is_explained():
    result = chain({"a": "17 * 24 = 398", "b": "400"}, b={"checks": []})
    result.trace.append(Scored(0, "b", 410, correct=False))
    why = result.why()
    assert (why.noticed.check, why.origin.step, why.unchecked) == ("gold", "a", ("a", "b"))


@pytest.mark.parametrize(("gold", "expected"), [(408, "a"), (398, "b")])
def test_a_wrong_scored_output_is_blamed_before_a_later_step_that_failed_on_it(gold, expected):
    steps = {
        "a": {"prompt": "How many?", "output": "number"},
        "b": {"value": "1 / (a - 398)"},
    }
    result = run({"steps": steps, "outputs": ["a", "b"]}, {}, {"a": "398"})
    result.trace.append(Scored(0, "a", gold, correct=False))
    assert (result.why().noticed.step, result.why().origin.step) == ("b", expected)


def test_groups_come_worst_first():
    groups = Groups()
    for a, b in [("2 * 3 = 7", "7"), ("2 * 3 = 6", "6 + 1 = 8"), ("2 * 2 = 4", "4 + 1 = 8")]:
        groups.add(chain({"a": a, "b": b}).why())
    assert [(group.step, group.count) for group in groups.worst_first()] == [("b", 2), ("a", 1)]
    assert "6 + 1 is 7" in groups.worst_first()[0].example.origin.evidence


@pytest.mark.parametrize(("gold", "expected"), [("c", "pick"), ("d", None)])
def test_a_model_that_picks_from_a_list_has_not_merely_copied_it(gold, expected):
    steps = {
        "near": {"prompt": "Which may fit?", "output": ["text"]},
        "pick": {"prompt": "{{ near }}", "output": "a | b | c | d"},
    }
    result = run({"steps": steps}, {}, {"near": '["a", "b", "c"]', "pick": "b"})
    result.trace.append(Scored(0, "pick", gold, correct=False))
    assert result.why().origin.step == expected
    assert "agreement: {with" not in result.why().origin.advice


def test_a_repair_that_is_on_already_is_not_advised():
    why = chain({"a": "17 * 24 = 398"}, a={"checks": [{"calculator": {"repair": True}}]}).why()
    assert "cannot be repaired" in why.origin.advice
