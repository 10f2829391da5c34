"""A second process starts from what the first computed for the fixed start of a prompt."""

import os
from contextlib import closing

import pytest

import chainflow
from chainflow.backends.llama import shelf, stems
from chainflow.model import Request, Settings

STEM = "Here are the rules, which never change. " * 8


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "shelf"


@pytest.fixture
def model(tiny_file):
    return tiny_file()


@pytest.fixture
def anew(load, ask, model, folder):
    """Asks a freshly loaded model."""

    def anew(data, stem=STEM, path=model, **options):
        with closing(load(path, shelf=folder, **options)) as backend:
            return ask(backend, Request(stem + data, Settings(max_tokens=12), stem=stem))

    return anew


def kept(folder):
    return sorted(folder.glob("*.state"))


def test_the_stem_is_reused_and_the_data_is_not(anew, folder):
    first, second = anew("secret " * 20), anew("secret " * 20)
    assert (first.reused_tokens, second.text) == (0, first.text)
    assert second.reused_tokens == anew("other").reused_tokens >= stems.WORTH_SHELVING
    assert len(kept(folder)) == 1
    assert folder.stat().st_mode & 0o077 == 0


def test_a_stem_that_outgrows_the_first_cache_is_reused(anew):
    first, second = anew("x", STEM * 5), anew("x", STEM * 5)
    assert second.text == first.text
    assert second.reused_tokens > 1024


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:-9] + b"garbage!!"]
)
def test_a_damaged_file_is_computed_and_written_again(anew, folder, damage):
    first, (file,) = anew("x"), kept(folder)
    file.write_bytes(damage(file.read_bytes()))
    second = anew("x")
    assert (second.reused_tokens, second.text) == (0, first.text)
    assert anew("x").reused_tokens


def test_a_state_that_llama_cpp_refuses_is_not_used(anew, folder):
    first, (file,) = anew("x"), kept(folder)
    half = file.read_bytes()[4:5000]
    file.write_bytes(shelf._checksum(half) + half)
    second = anew("x")
    assert (second.reused_tokens, second.text) == (0, first.text)
    assert anew("x").reused_tokens


def test_another_model_at_the_same_path_shares_nothing(anew, model, tiny_file):
    anew("x")
    tiny_file().replace(model)
    assert anew("x").reused_tokens == 0


@pytest.mark.parametrize("kind", ["window", "recurrent"])
def test_a_model_that_cannot_rewind_keeps_nothing(anew, tiny_file, folder, kind):
    assert anew("x", path=tiny_file(kind)).output_tokens
    assert not folder.exists()


def test_a_folder_that_cannot_be_written_costs_only_time(anew, folder):
    folder.write_text("a file in the way")
    assert anew("x").text == anew("x").text
    assert folder.read_text() == "a file in the way"


def test_the_files_used_longest_ago_make_way(anew, folder, monkeypatch):
    monkeypatch.setattr(shelf, "MOST_FILES", 2)
    for letter in "abac":
        anew("x", letter + STEM)
        for file in kept(folder):  # the file system's clock may not tick between two loads
            os.utime(file, (0, file.stat().st_mtime - 10))
    assert len(kept(folder)) == 2
    assert [bool(anew("x", letter + STEM).reused_tokens) for letter in "ab"] == [True, False]


@pytest.mark.parametrize(
    ("step", "is_kept"),
    [
        ({"complete": STEM + "{{ text }}"}, True),
        ({"prompt": STEM + "{{ text }}"}, True),
        ({"prompt": "{{ text }}", "system": STEM + "{{ format }}"}, True),
        ({"prompt": "{{ text }}", "examples": [{"text": STEM, "reply": "a"}]}, True),
        ({"prompt": "{{ text }}" + STEM}, False),
        ({"prompt": STEM, "system": "Mind this: {{ text }}"}, False),
        ({"prompt": "Go on.", "system": STEM + "{{ text }}"}, True),
    ],
)
def test_a_session_that_saves_runs_keeps_the_authors_part_alone(model, tmp_path, step, is_kept):
    pipeline = {"inputs": {"text": "text"}, "steps": {"a": step | {"max_tokens": 1}}}
    data = "private " * 30
    for _ in range(2):
        with chainflow.Session(model, trace_dir=tmp_path / "runs", threads=1) as session:
            usage = session.run(pipeline, {"text": data}).usage
    assert bool(usage.reused_tokens) == is_kept
    assert usage.prompt_tokens - usage.reused_tokens >= len(data) - 1


def test_an_input_that_is_called_format_is_data_too(model, tmp_path):
    step = {"system": "{{ format }}", "prompt": "Go on.", "max_tokens": 1}
    with chainflow.Session(model, trace_dir=tmp_path / "runs", threads=1) as session:
        assert session.run(
            {"inputs": {"format": "text"}, "steps": {"a": step}}, {"format": STEM}
        ).ok
    assert not list(tmp_path.rglob("*.state"))


def test_rows_that_merge_with_the_stem_in_different_ways_share_one_file(anew, starter, folder):
    stem = "Here are the rules, which never change. " * 16 + "Text: "
    replies = [anew(data, stem, starter) for data in ("hello", "42", "\nx")]
    assert [bool(reply.reused_tokens) for reply in replies] == [False, True, True]
    assert len(kept(folder)) == 1
