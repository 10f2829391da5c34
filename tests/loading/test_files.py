"""How YAML is read, and how a pipeline finds its other files."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import chainflow
from chainflow import testing
from chainflow.bundled import FOLDER
from chainflow.spec.reader import read_text


@pytest.mark.parametrize("text", ["yes", "no", "on", "1:30", "2024-01-05", "007", "1_000", "0x1F"])
def test_what_yaml_1_1_would_convert_stays_text(text):
    assert read_text(f"a: {text}", "test").data == {"a": text}


def test_numbers_booleans_and_null():
    data = read_text("[1e-3, -4, .5, true, False, null, ~, '1']", "test").data
    assert data == [0.001, -4, 0.5, True, False, None, None, "1"]


def test_anchors_and_merges():
    data = read_text("a: &base {x: 1, y: 2}\nb: {<<: *base, y: 3}", "test").data
    assert data["b"] == {"x": 1, "y": 3}


def test_a_file_saved_on_windows_gives_the_same_prompt(write):
    text = "steps:\n  a:\n    prompt: |\n      café\n      two\n"
    path = write("p.yaml", b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert testing.prompts(testing.run(path, {}, {"a": "x"})) == ["café\ntwo\n"]


def test_a_file_in_another_encoding_is_named(write):
    with pytest.raises(chainflow.PipelineError, match=r"not UTF-8 text \(line 2\)"):
        chainflow.load(write("p.yaml", "steps:\n  a: {prompt: café}".encode("cp1252")))


def test_paths_are_relative_to_the_pipeline_file(write):
    write("far/shots.yaml", "- {reply: '{\"n\": 1}'}")
    write("far/shape.json", '{"required": ["n"]}')
    write("far/replies.yaml", "a: {n: 4}")
    write("far/lib/tools.py", "from helper import TWO\ndef double(n): return TWO * n")
    write("far/lib/helper.py", "TWO = 2")
    path = write(
        "far/p.yaml",
        """
        model: script:replies.yaml
        steps:
          a: {prompt: hi, examples: shots.yaml, output_schema: shape.json}
          b: {python: lib/tools.py:double, with: {n: a.n}}
        """,
    )
    with chainflow.Session() as session:
        assert session.run(path).outputs == {"b": 8}


def test_a_file_wins_over_a_bundled_pipeline_of_its_name(write):
    write("quickstart", "steps: {mine: {value: 1}}")
    assert list(chainflow.load("quickstart").nodes) == ["mine"]


def test_the_fingerprint_covers_included_files(write):
    path = write("p.yaml", "steps: {a: {prompt: hi, examples: shots.yaml}}")
    write("shots.yaml", "- {reply: one}")
    first = chainflow.load(path).fingerprint
    assert chainflow.load(path).fingerprint == first
    write("shots.yaml", "- {reply: two}")
    assert chainflow.load(path).fingerprint != first


def test_run_code_false_imports_nothing(write):
    write("f.py", "open('ran', 'w').close()\ndef f(): pass\nclass C: pass")
    path = write("p.yaml", "steps: {a: {python: f.py:f, checks: [f.py:C]}}")
    chainflow.load(path, run_code=False)
    assert not path.with_name("ran").exists()


TRIAGE = (FOLDER / "triage.yaml").read_text(encoding="utf-8")
SCRAPS = st.sampled_from([*"{}[]:,'\"\n\t #&*!|>-", "{{", "null", "1e9", "steps", "é", "<<: ", ""])


@settings(max_examples=400)
@given(st.lists(st.tuples(st.integers(0, len(TRIAGE)), st.integers(0, 12), SCRAPS), max_size=4))
def test_a_damaged_file_loads_or_gives_located_mistakes(edits):
    text = TRIAGE
    for at, length, scrap in edits:
        text = text[:at] + scrap + text[at + length :]
    try:
        lines = [node.line for node in chainflow.load(text, folder=FOLDER).nodes.values()]
    except chainflow.PipelineError as error:
        lines = [mistake.line for mistake in error.mistakes]
    assert lines
    assert all(1 <= line <= text.count("\n") + 1 for line in lines)


KEYS = st.sampled_from(
    "prompt complete value python pipeline with when for_each output output_schema samples "  # noqa: SIM905
    "checks retry on_fail examples stop model from use max regex oracle schema agreement "
    "calculator equals type default n a".split()
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 3) | KEYS | st.sampled_from(["", "\0", "{{ a }}"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=600)
@given(
    st.dictionaries(KEYS, ANYTHING, max_size=3),
    st.sampled_from(["inputs", "defaults", "outputs", "limits"]),
    ANYTHING,
)
def test_settings_of_any_shape_load_or_give_mistakes(step, section, content):
    try:
        found = chainflow.load({"steps": {"s": {"prompt": "hi", **step}}, section: content}).nodes
    except chainflow.PipelineError as error:
        found = error.mistakes
    assert found


def test_pipelines_in_two_folders_keep_their_own_neighbour_modules(write):
    def load(folder, number):
        write(f"{folder}/neighbour.py", f"NUMBER = {number}")
        write(f"{folder}/f.py", "import neighbour\ndef f(): return neighbour.NUMBER")
        return chainflow.load(write(f"{folder}/p.yaml", "steps: {a: {python: f.py:f}}"))

    plans = [load("one", 1), load("two", 22)]
    assert [testing.run(plan).outputs["a"] for plan in plans] == [1, 22]
    assert plans[0].fingerprint != plans[1].fingerprint


def test_a_plan_loaded_without_its_code_cannot_pass(write):
    write("f.py", "class C: pass")
    plan = chainflow.load("steps: {a: {value: 1, checks: [f.py:C: {any: 1}]}}", run_code=False)
    assert testing.run(plan).status == "error"


def test_of_several_merged_mappings_the_first_wins():
    assert read_text("<<: [{x: 1}, {x: 2, y: 2}]", "test").data == {"x": 1, "y": 2}


@pytest.mark.parametrize("examples", ["shots.yaml", "[reply: 12.50]", "{from: [reply: 12.50]}"])
def test_the_reply_of_an_example_keeps_its_form(write, examples):
    write("shots.yaml", "- reply: 12.50")
    plan = chainflow.load(f"steps: {{a: {{prompt: hi, examples: {examples}}}}}")
    assert plan.nodes["a"].shots[0].reply == "12.50"


def test_a_json_file_is_read_as_json(write):
    write("shots.json", r'[{"reply": "\ud83d\ude00"}]')
    write("shape.json", '{"maximum": 1e308}')
    plan = chainflow.load(
        "steps: {a: {prompt: x, examples: shots.json, output_schema: shape.json}}"
    )
    assert plan.nodes["a"].shots[0].reply == "😀"
    assert plan.nodes["a"].step.output_schema.document == {"maximum": 1e308}


def test_a_broken_json_file_is_named_with_the_place(write):
    write("shots.json", '[\n{"reply" 1}]')
    with pytest.raises(chainflow.PipelineError, match=r"shots\.json: .* line 2, column 10"):
        chainflow.load("steps: {a: {prompt: hi, examples: shots.json}}")


def test_a_file_past_the_limit_is_refused(write):
    with pytest.raises(chainflow.PipelineError, match="larger than 20,000,000 bytes"):
        chainflow.load(write("p.yaml", b"#" * 20_000_001))
