"""validate, init, graph, schema, pull and --help."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

import chainflow
from chainflow.bundled import FOLDER, bundled_names
from chainflow.cli.commands.schema import schema_text
from chainflow.spec.reader import read_file, read_text

IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}


def imported(finished):
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in finished.err.splitlines()}


def test_help_imports_nothing_heavy(cli):
    done = cli("--help", env=IMPORTS)
    assert "validate" in done.out
    heavy = {"pydantic", "networkx", "jinja2", "numpy", "rich", "yaml", "llama_cpp", "asyncio"}
    assert "click" in imported(done)
    assert not heavy & imported(done)


def test_validate_loads_no_model_and_runs_no_code(cli, write):
    write("f.py", "raise SystemExit(9)\ndef f(): pass")
    write("p.yaml", "steps: {a: {python: f.py:f}, b: {prompt: '{{ a }}', output: {n: number}}}")
    done = cli("validate", "p.yaml", env=IMPORTS)
    assert (done.code, done.out) == (0, "p.yaml: ok, 2 steps\n")
    assert not {"llama_cpp", "numpy", "huggingface_hub"} & imported(done)


def test_validate_goes_on_past_a_bad_file(cli, write):
    write("bad.yaml", "steps:\n  a: {promt: hi}")
    done = cli("validate", "bad.yaml", "quickstart")
    assert (done.code, done.out[:14]) == (2, "quickstart: ok")
    assert done.err.startswith("bad.yaml:2:7: unknown key 'promt'")


@pytest.mark.parametrize("name", ["quickstart", "triage", "markov_reasoning"])
def test_init_copies_a_pipeline_with_all_its_files(cli, name):
    assert cli("init", name, "mine").code == 0
    assert Path(f"mine/{name}.yaml").read_text().startswith("# yaml-language-server: $schema=")
    assert list(chainflow.load(f"mine/{name}.yaml").nodes) == list(chainflow.load(name).nodes)
    assert all(
        file.stat().st_size
        for file in [Path("mine/chainflow.schema.json"), *Path("mine/data").iterdir()]
    )


def test_init_overwrites_nothing(cli, write):
    mine = write("quickstart.yaml", "mine")
    assert cli("init").code == 2
    assert (mine.read_text(), list(Path().iterdir())) == ("mine", [mine])


def test_the_editor_schema_takes_the_bundled_pipelines_and_refuses_slips():
    schema = json.loads(schema_text())
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema)
    for name in bundled_names():
        validator.validate(read_file(FOLDER / f"{name}.yaml").data)
    for step in (
        "promt: x",
        "samples: many",
        "on_fail: retry",
        "checks: [calculator: {repare: 1}]",
    ):
        assert not validator.is_valid(read_text(f"steps: {{a: {{{step}}}}}", "test").data)
    assert all(field["description"] for field in schema["$defs"]["Step"]["properties"].values())


DIAMOND = """
    steps:
      start: {value: 1}
      left: {value: start, when: 'start != "<b>"'}
      right: {value: start}
      end: {value: left + right, retry: {from: start}}
"""


def test_graph_draws_every_step_and_edge(cli, write):
    write("p.yaml", DIAMOND)
    tree, mermaid = cli("graph", "p.yaml").out, cli("graph", "p.yaml", "--mermaid").out
    assert all(
        f"{name}  (value" in tree or f"{name} ╾" in tree
        for name in ("start", "left", "right", "end")
    )
    assert (mermaid.count("-->"), mermaid.count("-. retry .->")) == (4, 1)
    assert "<b>" not in mermaid


def test_pull_prints_the_files_path(cli, starter):
    assert cli("pull", "starter").out == f"{starter}\n"
    assert cli("pull", "missing.gguf").code == 3
