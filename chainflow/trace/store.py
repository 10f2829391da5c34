"""A run on disk: a private folder with an append-only `trace.jsonl`, an event to a line."""

import json
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from chainflow.errors import StorageError
from chainflow.events import Call, Event, FunctionCall, Result, RunFinished, RunStarted

ROOT = Path(".chainflow")
"""Where the command line keeps its runs."""
TRACE_FILE = "trace.jsonl"

# What took a model's time, or ends something, is written through at once and survives a kill.
_FLUSHED = (RunStarted, Call, FunctionCall, Result, RunFinished)


def _fields(value: Any) -> Any:
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    return str(value)  # a column that no input declares may hold anything


_ENCODER = json.JSONEncoder(ensure_ascii=False, default=_fields, skipkeys=True)


def json_line(value: Any) -> bytes:
    """One line of JSON Lines. Half of a surrogate pair becomes its JSON escape."""
    return _ENCODER.encode(value).encode(errors="backslashreplace") + b"\n"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from error


class TraceWriter:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / TRACE_FILE
        self._lock = threading.Lock()
        self._file = self._path.open("ab")

    @classmethod
    def create(cls, root: Path, name: str) -> Self:
        """Start a new run under `root`. The names of runs sort by time."""
        folder = root / f"{datetime.now():%Y%m%d-%H%M%S}-{name[:40]}-{secrets.token_hex(3)}"
        with writing(folder):
            with suppress(FileExistsError):  # a folder that the user made is left as it is
                _make_private(root)
            _make_private(folder)
            return cls(folder)

    def write(self, event: Event) -> None:
        fields = event.to_dict() if isinstance(event, Result) else _fields(event)
        line = json_line({"event": event.kind, **fields})
        with self._lock, writing(self._path):
            if not self._file.closed:  # cancelled rows may still be unwinding
                self._file.write(line)
                if isinstance(event, _FLUSHED):
                    self._file.flush()

    def close(self) -> None:
        with self._lock, suppress(OSError):  # all that matters was flushed, or has raised already
            self._file.close()


def _make_private(folder: Path) -> None:
    """Traces hold users' text, so they are for their owner alone and stay out of git."""
    folder.mkdir(mode=0o700, parents=True)
    (folder / ".gitignore").write_text("*\n")
