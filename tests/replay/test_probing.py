import chainflow
from chainflow.events import Scored
from chainflow.replay import probe
from chainflow.testing import Script

PIPELINE = """
steps:
  a: {prompt: "Notes?"}
  b: {prompt: "Label {{ a }}"}
  c: {prompt: "Route {{ b }}", checks: [regex: right]}
"""


def follows(request):
    return "right desk" if "good" in request.as_text() else "other desk"


def probed(replies, pipeline=PIPELINE, gold=None, **functions):
    plan = chainflow.load(pipeline, functions=functions)
    with chainflow.Session(Script(replies)) as session:
        result = session.run(plan)
        result.trace += [Scored(0, "c", gold, correct=False)] if gold else []
        return probe(session, result, plan)


def test_the_last_step_whose_redrawing_cures_is_blamed():
    why = probed({"a": ["notes", "other notes"], "b": ["bad", "good"], "c": follows})
    assert [(p.step, p.cured > 0) for p in why.probes] == [("a", True), ("b", True), ("c", False)]
    assert (why.origin.step, why.spoiled) == ("b", ("c",))


def test_a_greedy_step_is_sampled_with_a_new_seed_each_time():
    seeds = set()

    def label(request):
        seeds.add(request.settings.seed)
        return "good" if request.settings.temperature else "bad"

    why = probed({"a": "notes", "b": label, "c": follows})
    assert (why.origin.step, len(seeds)) == ("b", 1 + why.probes[1].tries)


def test_no_step_is_named_when_nothing_cures():
    why = probed({"a": "notes", "b": "bad", "c": follows})
    assert why.origin.step is None
    assert "no one step" in why.origin.evidence


def test_for_a_row_scored_wrong_only_the_gold_is_a_cure():
    replies = {"a": "notes", "b": ["bad", "good"], "c": follows}
    why = probed(replies, PIPELINE.replace("right", "desk"), gold="Right desk")
    assert ([p.cured > 0 for p in why.probes], why.origin.step) == ([False, True, False], "b")


def test_a_function_with_side_effects_stops_the_probe_and_is_not_called():
    sent = []
    pipeline = "steps: {a: {prompt: x}, b: {python: send, with: {x: a}, checks: [regex: good]}}"
    why = probed({"a": ["bad", "good"]}, pipeline, send=lambda x: sent.append(x) or f"sent {x}")
    assert (sent, why.origin.step) == (["bad"], None)
    assert all("pure: true" in probe.stopped for probe in why.probes)


def test_a_pure_function_is_called_anew():
    answers = iter(["bad"])
    pipeline = PIPELINE.replace('prompt: "Label {{ a }}"', "python: f, with: {a: a}, pure: true")
    why = probed({"a": "x", "c": follows}, pipeline, f=lambda a: next(answers, "good"))
    assert why.origin.step == "b"


def test_a_fault_in_another_branch_does_not_hide_a_cure():
    pipeline = PIPELINE + "  z: {value: 1, checks: [regex: y], on_fail: flag}"
    assert probed({"a": "x", "b": ["bad", "good"], "c": follows}, pipeline).origin.step == "b"
