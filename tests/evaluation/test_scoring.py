import time

import pytest

from chainflow import InputError, ModelError, load
from chainflow.evaluation import evaluate
from chainflow.events import Scored
from chainflow.testing import Script
from chainflow.trace.reading import SavedRun
from support.evaluating import Parrot, one, pipeline, rows, variants


@pytest.mark.parametrize(
    ("kind", "gold", "reply", "correct"),
    [
        ("number", "1,440", "$1440.00", True),
        ("number", 0.75, "3/4", True),
        ("number", 5, "-5", False),
        ("integer", 2.5, "2", False),
        ("boolean", "Yes", "true", True),
        ("boolean", False, "no", True),
        ("bug | billing", "BUG ", "bug", True),
        ("text", "paris", "Paris.", True),
        ("text", "007", "7", False),
        ("{n: number, t: text}", '{"t": "A", "n": 1.0}', '{"n": 1, "t": "a"}', True),
        ("[number]", [1, 2], "[2, 1]", False),
        ("json", '{"a": [1]}', '{"a": [1]}', True),
        ("optional number", "", "null", True),
        ("optional number", None, "3", False),
    ],
)
def test_answers_are_compared_by_type(kind, gold, reply, correct):
    assert one(pipeline(f"output: {kind}"), (gold, reply)).verdicts == [correct]


def test_rows_that_fail_or_break_are_wrong_and_flagged_ones_are_scored_but_all_are_shown_apart():
    checks = "checks: [{oracle: {assert: a < 10}, on_fail: flag}, oracle: {assert: 1 / a > 0}]"
    pairs = (1, 1), (1, 2), (11, 11), (1, 12), (-1, -1), (0, 0)
    line = one(pipeline(f"output: number, {checks}"), *pairs).to_dict()
    assert (line["rows"], line["correct"], line["accuracy"]) == (6, 2, 2 / 6)
    assert [line[key] for key in ("flagged", "flagged_correct", "failed", "errors")] == [2, 1, 1, 1]
    assert (line["passed"]["rows"], line["passed"]["correct"], line["tokens_per_row"]) == (2, 1, 1)


def test_a_failed_row_is_wrong_even_if_the_scored_output_is_right():
    source = (
        pipeline(rest="  # a later step\n") + "  b: {value: a, checks: [regex: x]}\noutputs: [a]"
    )
    assert one(source, (1, 1)).verdicts == [False]


def test_an_empty_or_unreadable_gold_value_is_left_out_and_reported():
    found = one(pipeline(), (1, 1), ("", 1), ("n/a", 1), (None, 1), (float("nan"), 1))
    assert (found.score.rows, found.to_dict()["unscored"]) == (1, 4)
    assert '4 of 5 rows (row 1: it is empty; row 2: "n/a" is not a number' in found.notes[0]


def test_a_label_that_the_pipeline_lacks_counts_against_it_and_is_reported():
    found = one(pipeline("output: bug | billing"), ("bug", "bug"), ("refund", "bug"))
    assert found.verdicts == [True, False]
    assert '"refund"' in found.notes[0]


def test_a_gold_column_with_nothing_to_score_is_refused_before_any_call():
    model = Parrot()
    with pytest.raises(InputError, match="no value in the column 'gold'"):
        one(pipeline(), ("many", 1), model=model)
    assert not model.requests


def test_the_output_is_the_one_named_like_the_gold_column_or_must_be_named():
    source = "inputs: {n: number}\nsteps: {double: {value: n * 2}, half: {value: n / 2}}"
    data = [{"n": 4, "half": 2, "gold": 8}]
    assert evaluate(source, data, "half").variants[0].verdicts == [True]
    assert evaluate(source, data, output="double").variants[0].verdicts == [True]
    with pytest.raises(InputError, match="--gold gold=double"):
        evaluate(source, data)
    with pytest.raises(InputError, match="did you mean 'half'"):
        evaluate(source, data, output="halv")


def test_the_gold_column_is_hidden_and_each_verdict_is_saved_with_the_run(tmp_path):
    found = one(pipeline(), ("7", 7), (8, 9), ("", 1), trace_dir=tmp_path)
    results = list(SavedRun(found.folder).results())
    assert not found.steered
    assert [list(result.inputs) for result in results] == [["says"]] * 3
    scored = [event for result in results for event in result.trace if isinstance(event, Scored)]
    assert scored == [Scored(0, "a", 7, True), Scored(1, "a", 8, False)]


@pytest.mark.parametrize(
    ("name", "columns"), [("gold", {}), ("Gold", {}), ("hint", {"hint": "gold"})]
)
def test_a_pipeline_that_takes_the_gold_column_gets_it_and_is_marked_as_steered(name, columns):
    source = f"inputs: {{{name}: number}}\nsteps: {{a: {{value: {name}}}}}"
    evaluation = evaluate(source, [{"gold": 3}], columns=columns)
    assert (evaluation.variants[0].verdicts, evaluation.variants[0].steered) == ([True], True)
    assert "steered" in evaluation.to_text()
    assert "steered" in evaluation.to_html()


def test_an_input_that_only_shares_the_name_of_the_gold_column_is_not_steered():
    source = "inputs: {gold: number}\nsteps: {a: {value: gold}}"
    (found,) = evaluate(source, [{"gold": 3, "n": 4}], columns={"gold": "n"}).variants
    assert (found.verdicts, found.steered) == ([False], False)


def test_data_that_feeds_no_input_is_refused_even_if_the_inputs_have_defaults():
    with pytest.raises(InputError, match="--column question=COLUMN"):
        evaluate("direct", [{"problem": "1 + 1?", "gold": 2}], model=Parrot())


@pytest.mark.parametrize(
    ("wins", "losses", "verdict"),
    [(6, 0, "better"), (5, 0, "no clear difference"), (1, 9, "worse")],
)
def test_a_difference_is_judged_on_the_rows_where_two_pipelines_differ(wins, losses, verdict):
    sources = [f"inputs: {{{name}: number}}\nsteps: {{x: {{value: {name}}}}}" for name in "ab"]
    pairs = [(0, 1)] * wins + [(1, 0)] * losses + [(1, 1), (0, 0)] * 50
    first, second = evaluate(sources, [{"a": a, "b": b, "gold": 1} for a, b in pairs]).variants
    assert (first.label, first.comparison) == ("pipeline #1", None)
    found = second.comparison
    assert (found.wins, found.losses, found.verdict) == (wins, losses, verdict)


def test_varied_keys_are_crossed_and_reach_the_model():
    model = Parrot()
    found = variants(pipeline(), (1, 1), vary={"top_k": [1, 2], "seed": [5, 6]}, model=model)
    assert [v.label for v in found][1:3] == ["pipeline top_k=1 seed=6", "pipeline top_k=2 seed=5"]
    settings = [request.settings for request in model.requests]
    assert [one.top_k for one in settings] == [1, 1, 2, 2]
    assert settings[0].seed == settings[2].seed != settings[1].seed


@pytest.mark.parametrize(
    ("vary", "said"),
    [
        ({"seed": [1, "x"]}, "a seed is a whole number"),
        ({"top_k": [1, 1]}, "twice"),
        ({"top_k": []}, "a list of values"),
        ({"model": ["a", "b"]}, "both set and varied"),
        ({"seed": range(40), "top_k": range(40)}, "not 1,600"),
    ],
)
def test_values_that_cannot_be_varied_are_refused(vary, said):
    with pytest.raises(InputError, match=said):
        variants(pipeline(), (1, 1), vary=vary)


def test_a_loaded_plan_can_be_scored_but_not_edited():
    assert one(load(pipeline()), (1, 1), vary={"seed": [3]}).verdicts == [True]
    with pytest.raises(InputError, match="source"):
        one(load(pipeline()), (1, 1), vary={"top_k": [3]})


def test_a_later_model_that_cannot_be_had_is_found_before_the_first_is_used():
    model = Parrot()
    vary = {"model": ["parrot:", "missing.gguf"]}
    with pytest.raises(ModelError, match=r"missing\.gguf"):
        evaluate(pipeline(), rows((1, 1)), vary=vary, backends={"parrot": lambda _: model})
    assert not model.requests


def test_the_time_of_a_run_leaves_out_the_loading_of_its_model(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])

    class Slow(Parrot):
        def __init__(self, _):
            super().__init__()
            clock[0] += 1000

        async def generate(self, request):
            reply = await super().generate(request)
            clock[0] += 3
            return reply

    assert one(pipeline(), (1, 1), model="slow:", backends={"slow": Slow}).seconds_per_row == 3


def test_wrong_labels_are_counted_by_what_they_stood_in_for():
    pairs = [("a", "c"), ("a", "c"), ("b", "C"), ("c", "a"), ("c", "c"), ("a", "?")]
    evaluation = evaluate(pipeline("output: a | b | c"), rows(*pairs), model=Parrot())
    assert evaluation.variants[0].to_dict()["confusions"] == {"c": {"a": 2, "b": 1}, "a": {"c": 1}}
    assert "3 rows got c in place of a (2), b (1)" in evaluation.to_text()
    assert "3 rows got c in place of a (2), b (1)" in evaluation.to_html()
    assert one(pipeline(), (1, "2")).confusions == {}


def test_a_sample_of_a_sorted_file_stands_for_it_and_its_top_is_said_not_to():
    source, pairs = pipeline("output: a | b"), [("a", "a")] * 200 + [("b", "a")] * 200
    top = one(source, *pairs, limit=50)
    assert (top.score.accuracy, "--sample" in top.notes[0]) == (1, True)
    sampled = [one(source, *pairs, sample=50, seed=seed) for seed in (1, 2)]
    assert (sampled[0].score.rows, sampled[0].notes) == (50, [])
    assert 0.3 < sampled[0].score.accuracy == sampled[1].score.accuracy < 0.7
    assert min(miss.row for miss in sampled[0].misses) >= 200
    assert one(source, *pairs, sample=1000).score.rows == 400


@pytest.mark.parametrize("schema", ["{type: string, enum: [x, y]}", "{enum: [x, y]}"])
def test_the_labels_of_a_schema_are_scored_like_any_others(schema):
    variant = one(pipeline(f"output_schema: {schema}"), ("x", '"x"'), ("y", "x"), ("z", "x"))
    assert variant.verdicts == [True, False, False]
    assert variant.confusions == {"x": {"y": 1, "z": 1}}


def taught(pick, *examples):
    shots = [{"says": [says], "reply": str(says)} for says in examples]
    step = {"prompt": "{{ says }} {{ format }}", "output": "number"}
    step["examples"] = {"from": shots, "pick": pick, "n": 2}
    return {"inputs": {"says": "json"}, "steps": {"a": step}}


@pytest.mark.parametrize(
    ("pick", "scored"), [("first", [False, False, True, True]), ("similar", [True] * 4)]
)
def test_a_row_that_the_model_is_shown_as_an_example_is_not_scored(pick, scored):
    pairs = [(n, n) for n in (1, 2, 3, 4)]
    variant = one(taught(pick, 1, 2, 3), *pairs, model=Script({"a": "4"}))
    assert [verdict is not None for verdict in variant.verdicts] == scored
    assert any("examples: 2 of 4 rows" in note for note in variant.notes) != all(scored)


def test_the_examples_left_out_are_those_that_the_seed_picks():
    for seed in range(4):
        asked, pairs = [], [(n, n) for n in range(6)]
        model = Script({"a": lambda request, asked=asked: asked.append(request) or "0"})
        variant = one(taught("random", *range(6)), *pairs, model=model, seed=seed)
        shown = {int(turn.content) for turn in asked[0].prompt if turn.role == "assistant"}
        assert {n for n, verdict in enumerate(variant.verdicts) if verdict is None} == shown


def test_data_that_holds_nothing_but_the_examples_is_refused():
    with pytest.raises(InputError, match="every row is one of the model's examples"):
        one(taught("first", 1, 2), (1, 1), (2, 2))


def test_a_step_that_sees_part_of_a_row_may_have_met_that_part():
    source = taught("first", 1, 2)
    source["inputs"]["text"] = "text"
    source["steps"]["b"] = {"value": "text ~ a"}
    data = [{"says": [1], "text": "x", "gold": "x1"}]
    assert evaluate(source, data, model=Script({"a": "1"})).variants[0].verdicts == [True]


def test_examples_of_a_step_that_the_output_does_not_need_leave_no_row_out():
    source = taught("first", 1, 2) | {"outputs": {"b": "b"}}
    source["steps"]["b"] = {"value": "says | first"}
    assert one(source, (1, 1), (2, 2), model=Script({"a": "1"})).verdicts == [True, True]


def test_whether_a_row_is_left_to_score_goes_by_its_gold_value():
    source = taught("first", 1, 2)
    with pytest.raises(InputError, match="every row is one of the model's examples"):
        one(source, (1, 1), ("n/a", 3))
    source["steps"]["a"]["output"] = "optional number"
    assert one(source, (1, 1), (None, 3), model=Script({"a": "null"})).verdicts == [None, True]
