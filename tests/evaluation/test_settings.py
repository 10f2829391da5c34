import pytest

import chainflow
from chainflow import testing
from chainflow.bundled import FOLDER, bundled_names
from chainflow.evaluation.variants import parse_vary

PIPELINE = """
defaults: {retry: {times: 2, temperature: 0.9}}
steps:
  draft: {prompt: Go}
  vote:
    prompt: "{{ draft }}"
    samples: {max: 9, stop: decided}
    examples: [{draft: a, reply: b}]
    checks: [calculator, agreement: 0.5]
  last: {value: vote}
"""


def steps(**settings):
    plan = chainflow.load(PIPELINE, settings=settings)
    return {name: node.step for name, node in plan.nodes.items()}


@pytest.mark.parametrize("key", ["samples", "samples.max", "vote.samples", "steps.vote.samples"])
def test_a_setting_changes_where_it_is_written_and_keeps_its_other_parts(key):
    changed = steps(**{key: 3})
    assert (changed["vote"].samples.max, changed["vote"].samples.stop) == (3, "decided")
    assert changed["draft"].samples is None


def test_a_setting_that_is_not_written_goes_to_every_model_step():
    assert [step.temperature for step in steps(temperature=0.2).values()] == [0.2, 0.2, None]


def test_a_short_form_opens_to_take_a_part():
    examples = steps(**{"examples.pick": "longest"})["vote"].examples
    assert (examples.pick, len(examples.source)) == ("longest", 1)


def test_one_step_can_change_a_part_of_a_default():
    changed = steps(**{"draft.retry.times": 5})
    assert (changed["draft"].retry.times, changed["draft"].retry.temperature) == (5, 0.9)
    assert changed["vote"].retry.times == 2


def test_a_check_is_reached_by_its_name():
    settings = {"checks.calculator.repair": True, "vote.checks.agreement": 0.8}
    calculator, agreement = chainflow.load(PIPELINE, settings=settings).nodes["vote"].checks
    assert (calculator.check.repair, agreement.check.share) == (True, 0.8)


def test_a_step_that_shares_an_alias_is_left_alone():
    source = "steps:\n  a: &same {prompt: Go, samples: {max: 2}}\n  b: *same"
    nodes = chainflow.load(source, settings={"a.samples.max": 7}).nodes
    assert [node.step.samples.max for node in nodes.values()] == [7, 2]


@pytest.mark.parametrize(
    ("key", "value", "said"),
    [
        ("sampels", 3, "did you mean 'samples'?"),
        ("vot.samples", 3, "did you mean 'vote'?"),
        ("steps.vot.samples", 3, "there is no step 'vot'"),
        ("vote.sampels", 3, "unknown key 'sampels'"),
        ("vote", 3, "'vote' is a step"),
        ("samples", "many", 'must be a whole number, not "many"'),
        ("examples.pick", "best", "'longest' or 'similar'"),
        ("when", True, "no step has `when`"),
        ("vote.prompt.x", 1, "`prompt` has no setting 'x'"),
        ("checks.calculater.repair", True, "did you mean 'calculator'?"),
        ("draft.checks.regex", "x", "there is no check 'regex'"),
        ("last.temperature", 1, "is for prompt and complete steps"),
        ("limits.cals", 1, "did you mean 'calls'?"),
    ],
)
def test_a_wrong_setting_is_named_with_its_cause(key, value, said):
    with pytest.raises(chainflow.PipelineError) as raised:
        steps(**{key: value})
    assert f"with {key}=" in str(raised.value)
    assert said in str(raised.value)


def test_a_mistake_in_the_file_keeps_its_line():
    with pytest.raises(chainflow.PipelineError, match="<text>:2:"):
        chainflow.load("steps:\n  a: {promt: Go}", settings={"samples": 2})


@pytest.mark.parametrize("name", bundled_names())
def test_a_changed_plan_has_its_own_fingerprint_and_loads_again_from_its_source(name):
    changed = chainflow.load(name, settings={"limits.calls": 99})
    again = chainflow.load(changed.source, folder=FOLDER)
    assert again.limits.calls == 99
    assert chainflow.load(name).fingerprint != changed.fingerprint == again.fingerprint


def test_the_source_of_a_changed_plan_means_what_the_file_did():
    source = """
    inputs: {a: {type: json, default: ["1e-3", 1e-3, no, 007, "null", "x: y", "é\\n #"]}}
    steps:
      b: {value: [a, "a", 1 + 1]}
    """
    changed = chainflow.load(source, settings={"description": "other"})
    assert testing.run(changed.source).outputs == testing.run(source).outputs


def test_values_are_split_at_commas_outside_quotes_and_brackets():
    arguments = ["model=hf:a/b:Q4_K_M, ./c.gguf", "x=1,0.5,true,null,[a, b],'c, d',{max: 2}"]
    assert parse_vary(arguments) == {
        "model": ["hf:a/b:Q4_K_M", "./c.gguf"],
        "x": [1, 0.5, True, None, ["a", "b"], "c, d", {"max": 2}],
    }


@pytest.mark.parametrize("arguments", [["samples"], ["=1"], ["a=[1"], ["a=1] x"], ["a=1", "a=2"]])
def test_a_malformed_vary_is_refused(arguments):
    with pytest.raises(chainflow.InputError, match="--vary"):
        parse_vary(arguments)
