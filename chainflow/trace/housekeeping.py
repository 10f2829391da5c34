"""The runs under a folder: what state each is in, and removing them."""

import shutil
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from chainflow.errors import InputError
from chainflow.files import BusyError, writing
from chainflow.trace.reading import SavedRun, run_folders
from chainflow.trace.store import SHELF, TRACE_FILE, claimed

State = Literal["finished", "unfinished", "running"]


@dataclass(frozen=True)
class Summary:
    """A line of `chainflow runs --json`."""

    run: str
    pipeline: str
    time: str
    state: State
    rows: Counter[str]
    bytes: int


def summaries(root: Path) -> Iterator[Summary]:
    for run in _readable_runs(root):
        size, header, rows = (run.folder / TRACE_FILE).stat().st_size, run.header, Counter[str]()
        with suppress(InputError):  # a damaged run is listed too, so that it can be removed
            rows = run.counts()
        yield Summary(run.folder.name, header.pipeline, header.time, _state(run), rows, size)


def old_runs(root: Path, *, keep: int, days: float, unfinished: bool) -> list[Path]:
    """The runs that are neither among the `keep` latest nor written to within `days`."""
    latest = time.time() - days * 86_400
    states = ("finished", "unfinished") if unfinished else ("finished",)
    return [
        run.folder
        for run in islice(_readable_runs(root), keep, None)
        if (run.folder / TRACE_FILE).stat().st_mtime <= latest and _state(run) in states
    ]


def remove_run(folder: Path) -> None:
    """Raises BusyError for a run that is under way."""
    with writing(folder):
        with claimed(folder):
            (folder / TRACE_FILE).unlink()  # from here on nothing takes it for a run
        shutil.rmtree(folder)


def clear_shelf(root: Path) -> None:
    """What is on it was computed from prompts, so it should not outlast the runs that made it."""
    with writing(root / SHELF), suppress(FileNotFoundError):
        shutil.rmtree(root / SHELF)


def _readable_runs(root: Path) -> Iterator[SavedRun]:
    """From the one written to last."""
    for folder in reversed(run_folders(root)):
        with suppress(InputError):
            yield SavedRun(folder)


def _state(run: SavedRun) -> State:
    if run.finished:
        return "finished"
    try:
        with claimed(run.folder):
            return "unfinished"
    except BusyError:
        return "running"
