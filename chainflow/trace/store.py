"""A run on disk: a private folder with an append-only `trace.jsonl`, an event to a line."""

import mmap
import secrets
import threading
from contextlib import AbstractContextManager, ExitStack, suppress
from datetime import datetime
from pathlib import Path
from typing import Self

from chainflow.events import Call, Event, FunctionCall, Result, RunFinished, RunStarted
from chainflow.files import fields_of, json_line, locked, make_private, writing

ROOT = Path(".chainflow")
"""Where the command line keeps its runs."""
TRACE_FILE = "trace.jsonl"
SHELF = ".prefixes"
"""Beside the runs: where the engine keeps what it computed for the fixed starts of prompts."""

# What took a model's time, or ends something, is written through at once and survives a kill.
_FLUSHED = (RunStarted, Call, FunctionCall, Result, RunFinished)


def claimed(folder: Path) -> AbstractContextManager[None]:
    """Have a run's folder to oneself. Raises BusyError while the run is under way."""
    return locked(folder / "lock", folder)


class TraceWriter:
    """Appends to a run's trace, as its only writer. Raises BusyError if there is another."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / TRACE_FILE
        self._lock = threading.RLock()  # the collector may close an abandoned run inside `write`
        self._failure: OSError | None = None
        with ExitStack() as held, writing(self._path):
            held.enter_context(claimed(folder))
            self._file = held.enter_context(self._path.open("a+b"))
            self._drop_torn_line()
            self._held = held.pop_all()

    @classmethod
    def create(cls, root: Path, name: str) -> Self:
        """Start a new run under `root`. The names of runs sort by time."""
        folder = root / f"{datetime.now():%Y%m%d-%H%M%S}-{name[:40]}-{secrets.token_hex(3)}"
        with writing(folder):
            with suppress(FileExistsError):  # a folder that the user made is left as it is
                make_private(root)
            make_private(folder)
            return cls(folder)

    def write(self, event: Event) -> None:
        fields = event.to_dict() if isinstance(event, Result) else fields_of(event)
        line = json_line({"event": event.kind, **fields})
        with self._lock:
            if self._file.closed:  # cancelled rows may still be unwinding
                return
            # After one failure nothing more is written, so only the last line can be torn.
            if not self._failure:
                try:
                    self._file.write(line)
                    if isinstance(event, _FLUSHED):
                        self._file.flush()
                    return
                except OSError as error:
                    self._failure = error
            with writing(self._path):
                raise self._failure

    def close(self) -> None:
        with self._lock, suppress(OSError):  # all that matters was flushed, or has raised already
            self._held.close()

    def _drop_torn_line(self) -> None:
        if size := self._file.tell():
            with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as trace:
                whole = trace.rfind(b"\n") + 1
            if whole < size:
                self._file.truncate(whole)
