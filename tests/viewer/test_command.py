import stat
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import chainflow
from chainflow.trace.reading import SavedRun
from chainflow.viewer import page, save
from chainflow.viewer.marks import Mark, pieces

ASK = "inputs: {q: text}\nsteps: {a: {prompt: 'Many examples. {{ q }}', samples: 3}}"


@pytest.fixture
def folder(record):
    return record(ASK, {"a": "x"}, [{"q": f"question {n}"} for n in range(4)])


def test_the_latest_run_is_written_to_its_folder_for_its_owner_alone(folder, cli):
    path = Path(cli("view").out.strip())
    assert path.absolute() == folder / "view.html"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert cli("view", folder.name).code == 0


def test_only_a_page_is_replaced_without_force(folder, cli, write):
    notes = write("notes.html", "mine")
    refused = cli("view", "-o", notes)
    assert (refused.code, "--force" in refused.err, notes.read_text()) == (2, True, "mine")
    assert cli("view", "-o", notes, "--force").code == 0
    assert "question 3" in notes.read_text(encoding="utf-8")


def test_chosen_rows_leave_out_all_text_of_the_others(folder, cli):
    assert cli("view", "--rows", "1-2", "-o", "some.html").code == 0
    text = Path("some.html").read_text(encoding="utf-8")
    assert [f"question {n}" in text for n in range(4)] == [False, True, True, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--rows", "9"], "there is no row 9"),
        (["--rows", "3-1"], "--rows takes"),
        (["-o", "absent/page.html"], "there is no folder absent"),
    ],
)
def test_a_bad_call_names_the_cause(folder, cli, arguments, message):
    done = cli("view", *arguments)
    assert (done.code, message in done.err) == (2, True)


def test_a_run_past_the_limit_is_refused(folder, monkeypatch):
    monkeypatch.setattr(page, "MAX_ROWS", 3)
    with pytest.raises(chainflow.InputError, match="--rows"):
        save(SavedRun(folder), Path("page.html"))


def test_a_shared_start_of_prompts_is_stored_once(folder):
    save(SavedRun(folder), path := Path("page.html"))
    assert path.read_text(encoding="utf-8").count("Many examples. question") == 1


def test_a_trace_cut_anywhere_still_gives_a_page(record, write):
    write("inner.yaml", "steps: {b: {prompt: B, samples: 2, checks: [oracle: {judge: Good}]}}")
    outer = """
        steps:
          a: {prompt: A}
          each: {pipeline: inner.yaml, for_each: "[a, a]"}
          last: {value: "[a, each]", checks: [regex: good], retry: {from: a}}
    """
    trace = record(outer, {"a": ["bad", "good"], "b": "x", "judge": "yes"}) / "trace.jsonl"
    lines = trace.read_bytes().splitlines(keepends=True)
    for count in range(1, len(lines) + 1):
        trace.write_bytes(b"".join(lines[:count]))
        save(SavedRun(trace.parent), path := Path("page.html"))
        is_unfinished = b'{"row":0,"status":"unfinished"' in path.read_bytes()
        assert is_unfinished == (1 < count < len(lines) - 1)


@given(st.text(max_size=9), st.lists(st.tuples(st.integers(-2, 12), st.integers(-2, 12))))
def test_marks_cover_just_their_spans_and_lose_no_text(text, spans):
    cut = pieces(text, [Mark(start, end, "fault", "") for start, end in spans])
    characters = [
        (character, not isinstance(piece, str))
        for piece in cut
        for character in (piece if isinstance(piece, str) else piece[0])
    ]
    assert characters == [(c, any(a <= i < b for a, b in spans)) for i, c in enumerate(text)]
