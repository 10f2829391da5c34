import pytest

import chainflow
from chainflow.testing import Script
from chainflow.trace.reading import SavedRun

PIPELINE = """
inputs: {n: number}
steps:
  a: {prompt: "{{ n }}", samples: 3, checks: [calculator], retry: 1}
  b: {python: half, with: {n: item}, for_each: [n]}
"""


@pytest.fixture
def results(tmp_path):
    plan = chainflow.load(PIPELINE, functions={"half": lambda n: 1 / n})
    with chainflow.Session(Script({"a": ["1+1=3"] * 3 + ["1+1=2"]}), trace_dir=tmp_path) as session:
        return list(session.map(plan, [{"n": 2}, {"n": "x"}, {"n": 0}]))


def test_a_saved_run_reads_back_whole(results, tmp_path):
    saved = SavedRun.find(root=tmp_path)
    assert (saved.finished, list(saved.results())) == (True, results)
    assert [result.trace for result in saved.results()] == [result.trace for result in results]


def test_a_trace_cut_anywhere_gives_the_rows_that_finished(results):
    trace = results[0].folder / "trace.jsonl"
    whole = trace.read_bytes()
    for size in range(whole.index(b"\n") + 1, len(whole), 97):
        trace.write_bytes(whole[:size])
        saved = SavedRun(trace.parent)
        assert not saved.finished
        assert all(result == results[result.row] for result in saved.results())


def test_a_newer_format_is_refused(results):
    trace = results[0].folder / "trace.jsonl"
    trace.write_bytes(trace.read_bytes().replace(b'"format": 1', b'"format": 99'))
    with pytest.raises(chainflow.InputError, match="newer chainflow"):
        SavedRun(trace.parent)
