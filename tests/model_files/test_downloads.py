import shutil
import subprocess
import sys
import threading

import pytest
from huggingface_hub import constants

from chainflow.backends.files import DEFAULT_MODEL, fetch
from chainflow.errors import ModelError

SPEC = "hf:acme/tiny-GGUF"
WEIGHTS = b"GGUF" + bytes(range(256)) * 40
PARTS = {"Q8_0/tiny-00001-of-00002.gguf": b"first", "Q8_0/tiny-00002-of-00002.gguf": b"second"}


@pytest.fixture(autouse=True)
def _repository(hub):
    hub.repositories["acme/tiny-GGUF"] = {"tiny-Q4_K_M.gguf": WEIGHTS, **PARTS}


def start_fetch(then=""):
    code = f"import sys; from chainflow.backends.files import fetch; fetch({SPEC!r}); {then}"
    return subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def test_a_download_reports_its_progress_and_sends_the_token(hub):
    reports = []
    path = fetch(f"{SPEC}:q4_k_m", lambda *report: reports.append(report))
    assert path.read_bytes() == WEIGHTS
    assert reports[0] == ("downloading tiny-Q4_K_M.gguf", 0, len(WEIGHTS))
    assert reports[-1] == ("downloading tiny-Q4_K_M.gguf", len(WEIGHTS), len(WEIGHTS))
    assert {token for _, _, token in hub.requests} == {"Bearer hf_test"}


def test_the_parts_of_a_split_model_lie_side_by_side():
    first = fetch(f"{SPEC}:Q8_0")
    assert first.read_bytes() == b"first"
    assert first.with_name("tiny-00002-of-00002.gguf").read_bytes() == b"second"


def test_a_cached_model_needs_no_request_and_no_heavy_import(hub):
    fetch(SPEC)
    hub.requests.clear()
    child = start_fetch("print({'huggingface_hub', 'gguf', 'numpy'} & set(sys.modules))")
    assert child.communicate()[0] == "set()\n"
    assert hub.requests == []


def test_a_cache_still_works_after_it_is_moved(hub, tmp_path, monkeypatch):
    fetch(SPEC)
    monkeypatch.setenv("CHAINFLOW_CACHE", str(shutil.move(tmp_path / "cache", tmp_path / "moved")))
    hub.repositories.clear()
    assert fetch(SPEC).read_bytes() == WEIGHTS


def test_by_default_downloads_are_shared_with_other_hub_tools(tmp_path, monkeypatch):
    monkeypatch.delenv("CHAINFLOW_CACHE")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert fetch(SPEC).is_relative_to(tmp_path / "hf" / "hub")


def test_two_processes_at_once_download_once_and_print_nothing(hub):
    children = [start_fetch(), start_fetch()]
    assert [child.communicate()[0] for child in children] == ["", ""]
    assert fetch(SPEC).read_bytes() == WEIGHTS
    assert hub.downloads == ["tiny-Q4_K_M.gguf"]


def test_a_process_killed_while_downloading_leaves_no_model(hub):
    started, killed = threading.Event(), threading.Event()
    hub.before_download = lambda: (started.set(), killed.wait(60))
    with start_fetch() as child:
        assert started.wait(60)
        child.kill()
    killed.set()
    assert fetch(SPEC).read_bytes() == WEIGHTS


def test_a_download_that_is_cut_short_fails_and_is_completed_later(hub):
    first, second = PARTS
    hub.cut_short.add(second)
    with pytest.raises(ModelError, match="arrived incomplete"):
        fetch(f"{SPEC}:Q8_0")
    hub.cut_short.clear()
    fetch(f"{SPEC}:Q8_0")
    assert hub.downloads == [first, second, second]


@pytest.mark.parametrize(
    "damage", [lambda path: path.write_bytes(b"GG"), lambda path: path.unlink()]
)
def test_a_cached_file_that_was_damaged_is_fetched_again(damage):
    damage(fetch(SPEC))
    assert fetch(SPEC).read_bytes() == WEIGHTS


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        ((401, "GatedRepo"), "the repository is gated"),
        ((403, ""), "answered 403 Forbidden"),
        ((429, ""), "answered 429"),
        ((503, ""), "answered 503"),
    ],
)
def test_a_refusal_is_reported_without_retries(hub, refusal, cause):
    hub.refusal = refusal
    with pytest.raises(ModelError, match=cause):
        fetch(SPEC)
    assert len(hub.requests) == 2


def test_no_other_model_stands_in_for_the_default(hub):
    with pytest.raises(ModelError, match=r"(?s)default model.*no such repository.*--model starter"):
        fetch(DEFAULT_MODEL)
    assert len(hub.requests) == 1


def test_a_repository_without_gguf_files_says_so(hub):
    hub.repositories["acme/tiny"] = {"model.safetensors": b""}
    with pytest.raises(ModelError, match="holds no GGUF model"):
        fetch("hf:acme/tiny")


def test_a_hub_that_is_down_is_named(hub):
    hub.__exit__()
    with pytest.raises(ModelError, match=r"download from 127\.0\.0\.1 failed"):
        fetch(SPEC)


def test_offline_mode_is_named(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match="HF_HUB_OFFLINE"):
        fetch(SPEC)


def test_a_cache_that_cannot_be_written_says_how_to_move_it(tmp_path):
    (tmp_path / "cache").write_text("a file in the folder's place")
    with pytest.raises(ModelError, match="CHAINFLOW_CACHE moves it"):
        fetch(SPEC)
