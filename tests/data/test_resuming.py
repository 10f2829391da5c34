import os
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

import chainflow
from chainflow.api import stamps
from chainflow.api.resuming import open_job
from chainflow.errors import InputError
from chainflow.events import Call
from chainflow.trace.reading import SavedRun

PIPELINE = """
model: script:replies.yaml
inputs: {n: json}
steps:
  said: {prompt: "{{ n }}", examples: shots.yaml}
  sent: {python: send, with: {n: n, said: said}}
"""
ROWS = [{"n": 1}, {"n": 1}, {"n": 2}, InputError("unreadable")]


class Project:
    def __init__(self, write):
        write("p.yaml", PIPELINE)
        write("replies.yaml", "said: [old]")
        write("shots.yaml", "[{n: 0, reply: zero}]")
        self.sent, self.broken = [], set()

    def send(self, n, said):
        self.sent.append(n)
        return 1 / 0 if n in self.broken else f"{said} {n}"

    def run(self, rows=ROWS, *, finish=True, seed=0, model=None, **options):
        """Gives whether each row came from the record."""
        self.sent = []
        plan = chainflow.load("p.yaml", functions={"send": self.send})
        with (
            suppress(KeyboardInterrupt),
            chainflow.Session(model, trace_dir="runs") as session,
            open_job(session, plan, seed, "data", **options) as self.job,
        ):
            self.results, resumed = zip(*self.job.results(rows, session.run_numbered), strict=True)
            if not finish:
                raise KeyboardInterrupt
        assert [result.row for result in self.results] == list(range(len(rows)))
        return list(resumed)

    @property
    def trace(self):
        return self.job.run.folder / "trace.jsonl"


@pytest.fixture
def project(write):
    project = Project(write)
    project.run(finish=False)
    return project


def test_finished_rows_come_from_the_record_and_are_not_written_again(project):
    results, trace = project.results, project.trace.read_bytes()
    assert project.run() == [True] * 4
    assert (project.results, project.sent) == (results, [])
    assert project.trace.read_bytes().removeprefix(trace).count(b"\n") == 1


def test_only_an_unfinished_run_resumes_and_fresh_starts_over(project):
    assert project.run(fresh=True) == [False] * 4
    assert project.run() == [False] * 4


def test_a_trace_cut_anywhere_resumes_with_no_call_made_twice(project):
    results, trace, whole = project.results, project.trace, project.trace.read_bytes()
    for size in range(whole.index(b"\n") + 1, len(whole), 211):
        trace.write_bytes(whole[:size])
        recorded = whole[: whole.rindex(b"\n", 0, size)].count(b'"event": "function_call"')
        project.run()
        assert [r.outputs for r in project.results] == [r.outputs for r in results]
        assert len(project.sent) == 3 - recorded
        saved = SavedRun(trace.parent)
        events = [event for row in range(4) for event in saved.events(row)]
        assert sum(isinstance(event, Call) and not event.recalled for event in events) == 3
        assert (saved.finished, saved.counts()) == (True, Counter(ok=3, error=1))


def test_a_changed_row_runs_again(project):
    rows = [{"n": True}, {"n": 1, "note": "new"}, {"n": 2}, {"n": 4}, {"n": 5}]
    assert project.run(rows) == [False, False, True, False, False]
    assert sorted(project.sent) == [True, 4, 5]  # the note changes no call
    assert project.results[1].inputs["note"] == "new"


def test_rows_that_the_data_has_lost_leave_the_run(project):
    assert project.run(ROWS[:2]) == [True, True]
    assert len(list(SavedRun(project.trace.parent).results())) == 2


@pytest.mark.parametrize(
    ("file", "text", "named"),
    [
        ("p.yaml", PIPELINE + "  more: {value: n}", "the pipeline has changed"),
        ("shots.yaml", "[{n: 0, reply: nil}]", "a file that the pipeline uses has changed"),
        ("replies.yaml", "said: [new]", "replies.yaml has changed"),
    ],
)
def test_a_changed_file_starts_a_new_run_and_is_named(project, write, file, text, named):
    write(file, text)
    assert project.run() == [False] * 4
    assert named in project.job.note


def test_another_seed_or_model_leaves_the_unfinished_run_for_later(project, write):
    write("other.yaml", "said: [other]")
    assert project.run(seed=1) == project.run(model="script:other.yaml") == [False] * 4
    assert project.run() == [True] * 4


def test_every_model_file_of_a_plan_is_stamped(write):
    plan = chainflow.load("""
        model: a.gguf
        steps:
          plain: {prompt: x}
          one:
            prompt: x
            model: markov:b.txt:3
            checks: [oracle: {judge: x, model: c.gguf}]
            retry: {times: 1, model: d.gguf}
    """)
    with chainflow.Session() as session:
        names = {Path(file).name for file in stamps.stamps_of(plan, session.models)}
    assert names == {"a.gguf", "b.txt", "c.gguf", "d.gguf"}


def test_a_large_model_replaced_under_its_name_has_another_stamp(write):
    os.truncate(model := write("m.gguf", b""), 1 << 30)
    before = stamps.stamp(model)
    os.utime(model, (0, 0))
    assert stamps.stamp(model) != before


def test_redoing_runs_only_failed_rows_and_only_the_calls_at_fault(project):
    project.broken = {2}
    project.run(ROWS[:3], fresh=True)
    project.broken = set()
    assert project.run(ROWS[:3], redo_failed=True) == [True, True, False]
    assert (project.sent, project.results[2].outputs) == ([2], {"sent": "old 2"})
    assert [e.recalled for e in project.results[2].trace if isinstance(e, Call)] == [True]


def test_redoing_repeats_no_effect_of_the_items_that_passed(project, write):
    write("p.yaml", "steps: {sent: {for_each: [1, 2], python: send, with: {n: item, said: item}}}")
    project.broken = {2}
    project.run([{}])
    project.run([{}], redo_failed=True)
    assert project.sent == [2]


def test_redoing_repeats_no_effect_of_a_step_that_was_only_flagged(project, write):
    pipeline = """
        steps:
          first: {python: send, with: {n: 1, said: 1}, checks: [regex: x], on_fail: flag}
          second: {python: send, with: {n: 2, said: first}}
    """
    write("p.yaml", pipeline)
    project.broken = {2}
    project.run([{}])
    project.run([{}], redo_failed=True)
    assert project.sent == [2]


def test_redoing_tells_the_items_of_a_nested_pipeline_from_its_callers(project, write):
    inner = """
        inputs: {tens: integer}
        steps:
          sent: {for_each: [0, 1], python: send, with: {n: tens + item, said: item}}
    """
    write("inner.yaml", inner)
    each = "{for_each: [10, 20], pipeline: inner.yaml, with: {tens: item}}"
    write("p.yaml", f"steps: {{each: {each}}}")
    project.broken = {21}
    project.run([{}])
    project.run([{}], redo_failed=True)
    assert project.sent == [21]


def test_redoing_after_a_change_is_refused(project, write):
    write("replies.yaml", "said: [new]")
    with pytest.raises(InputError, match=r"cannot redo failed rows: .*replies.yaml has changed"):
        project.run(redo_failed=True)


def test_a_run_under_way_is_not_joined(project):
    plan = chainflow.load("p.yaml", functions={"send": project.send})
    with chainflow.Session(trace_dir="runs") as session, open_job(session, plan, 0, "data") as job:
        assert project.run() == [False] * 4
        assert "still running" in project.job.note
        assert project.job.run.folder != job.run.folder


def test_rows_on_either_side_of_a_pause_run_together():
    both = threading.Barrier(2, timeout=30)
    plan = chainflow.load({"steps": {"a": {"python": "meet"}}}, functions={"meet": both.wait})
    with chainflow.Session() as session, open_job(session, plan, 0, "pipe") as job:
        results = job.results([{}, None, None, {}], session.run_numbered)
        assert [result.status for result, _ in results] == ["ok", "ok"]


def test_a_writer_that_waits_gets_recorded_answers_and_new_ones_alike(project):
    answered = []

    def writer():
        for count, row in enumerate([{"n": 1}, {"n": 5}, {"n": 2}], 1):
            yield row
            deadline = time.monotonic() + 30
            while len(answered) < count:
                assert time.monotonic() < deadline
                yield None

    plan = chainflow.load("p.yaml", functions={"send": project.send})
    with chainflow.Session(trace_dir="runs") as session, open_job(session, plan, 0, "data") as job:
        for result, resumed in job.results(writer(), session.run_numbered):
            answered.append((result.row, resumed))
    assert answered == [(0, True), (1, False), (2, True)]
