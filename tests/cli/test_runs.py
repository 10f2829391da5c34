import os
from contextlib import suppress
from pathlib import Path

import pytest

import chainflow


@pytest.fixture
def runs(write):
    """From the oldest: one under way, an unfinished one, and two finished ones."""
    plan = chainflow.load("steps: {a: {value: 1}}")
    with chainflow.Session(trace_dir=".chainflow") as session, session.new_run(plan, 0) as running:
        with suppress(KeyboardInterrupt), session.new_run(plan, 0) as unfinished:
            raise KeyboardInterrupt
        folders = [running.folder, unfinished.folder, *(session.run(plan).folder for _ in "ab")]
        for age, folder in enumerate(folders[:3]):
            os.utime(folder / "trace.jsonl", (age, age))
        yield folders


def test_runs_are_listed_from_the_latest(cli, runs):
    lines = cli("runs", "--json").lines
    assert [line["run"] for line in lines] == [folder.name for folder in reversed(runs)]
    assert [line["state"] for line in lines] == ["finished", "finished", "unfinished", "running"]
    assert cli("runs").out.splitlines()[0].endswith("1 row: 1 ok")


@pytest.mark.parametrize(
    ("options", "left"),
    [
        (["--keep", 1], [True, True, False, True]),
        (["--older-than", 7, "--unfinished"], [True, False, False, True]),
    ],
)
def test_old_runs_are_removed_but_never_one_under_way(cli, runs, options, left):
    assert cli("runs", *options).code == 0
    assert [folder.exists() for folder in runs] == left


def test_removing_a_run_removes_what_was_computed_from_prompts(cli, runs, write):
    write(".chainflow/.prefixes/a.state", "")
    assert cli("runs", "--keep", 1).code == 0
    assert not Path(".chainflow/.prefixes").exists()


def test_only_a_run_that_has_stopped_is_removed_by_name(cli, runs, write):
    write("mine/trace.jsonl", (runs[3] / "trace.jsonl").read_bytes())
    codes = [cli("runs", "--remove", name).code for name in (runs[1].name, runs[0], "mine")]
    assert codes == [0, 2, 2]
    assert [runs[1].exists(), runs[0].exists(), Path("mine").exists()] == [False, True, True]
