"""Read a saved run back into events, a row at a time, so that its size does not matter."""

import json
import os
import re
import sys
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from chainflow.errors import InputError, suggest
from chainflow.events import EVENTS, FORMAT, Event, Result, RowStarted, RunStarted
from chainflow.trace.store import ROOT, TRACE_FILE

# The writer puts these keys first, so a line's row is known without parsing the line.
_OPENING = re.compile(
    rb'\{"event": "(\w+)", (?:"address": \{)?(?:"row": (\d+)(?:, "status": "(\w+)")?)?'
)
_FINISHED = b'{"event": "run_finished"'
_NONE = -1


@cache
def _reader(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(next(of for of in EVENTS if of.kind == kind))


def decode(line: bytes) -> Event:
    fields = json.loads(line)
    event: Event = _reader(fields.pop("event")).validate_python(fields)
    return event


class _Index:
    """Where each row's lines are. A row's lines are chained, so this is two numbers a line."""

    def __init__(self, path: Path) -> None:
        self.offsets, self.earlier, self.last = array("q"), array("q"), array("q")
        self.statuses: list[str | None] = []
        self.size = 0
        self.rows: int | None = None
        with path.open("rb") as file:
            for line in file:
                if not line.endswith(b"\n"):
                    break  # a kill cut it off
                opening = _OPENING.match(line)
                if opening is None:
                    raise InputError(f"{path} is damaged at byte {self.size:,}")
                self.rows = json.loads(line).get("rows") if line.startswith(_FINISHED) else None
                if opening[2]:
                    self._add(int(opening[2]), opening[1], opening[3])
                self.size += len(line)

    def _add(self, row: int, kind: bytes, status: bytes | None) -> None:
        while row >= len(self.last):
            self.last.append(_NONE)
            self.statuses.append(None)
        if kind in (b"row_started", b"result"):
            self.statuses[row] = sys.intern(status.decode()) if status else None
        self.earlier.append(self.last[row])
        self.last[row] = len(self.offsets)
        self.offsets.append(self.size)

    def offsets_of(self, row: int) -> list[int]:
        found, line = [], self.last[row] if 0 <= row < len(self.last) else _NONE
        while line != _NONE:
            found.append(self.offsets[line])
            line = self.earlier[line]
        return found[::-1]


class SavedRun:
    """A run folder, as it was when it was first read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / TRACE_FILE
        try:
            with self._path.open("rb") as file:
                first = file.readline()
            if (version := json.loads(first)["format"]) > FORMAT:
                raise InputError(f"{folder} has trace format {version}: it needs a newer chainflow")
            header = decode(first[: first.index(b"\n")])
        except (OSError, ValueError, LookupError, TypeError):
            raise InputError(f"{folder} holds no chainflow run") from None
        assert isinstance(header, RunStarted)
        self.header = header

    @classmethod
    def find(cls, name: str | None = None, root: Path = ROOT) -> "SavedRun":
        """A run by its path or its name under `root`. By default, the latest."""
        folders = run_folders(root)
        if name is None:
            if not folders:
                raise InputError(f"there is no run under {root}/ yet")
            return cls(folders[-1])
        for path in (Path(name), root / name):
            if path.exists():
                return cls(path.parent if path.is_file() else path)
        hint = suggest(name, [folder.name for folder in reversed(folders)])
        raise InputError(f"there is no run '{name}'; {hint}".rstrip("; "))

    @cached_property
    def _index(self) -> _Index:
        return _Index(self._path)

    @cached_property
    def finished(self) -> bool:
        with self._path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 256))
            last = file.readlines()[-1]
        return last.startswith(_FINISHED) and last.endswith(b"\n")

    @property
    def rows(self) -> int:
        """One more than the last row's number. A sample has gaps."""
        return len(self._index.last) if self._index.rows is None else self._index.rows

    def status(self, row: int) -> str | None:
        """None if the row did not finish."""
        return self._index.statuses[row] if 0 <= row < len(self._index.statuses) else None

    def has(self, row: int) -> bool:
        """Whether the row was started."""
        return 0 <= row < len(self._index.last) and self._index.last[row] != _NONE

    def counts(self) -> Counter[str]:
        """How many rows ended with each status."""
        return Counter(filter(None, self._index.statuses[: self.rows]))

    def events(self, row: int) -> list[Event]:
        """All that was recorded for a row, over every time that it was started."""
        offsets = self._index.offsets_of(row)
        return list(self._read(offsets)) if offsets else []

    def ending(self, row: int) -> Result | None:
        """Like `result`, but with no trace, and so much quicker."""
        if self.status(row):
            for event in self._read(reversed(self._index.offsets_of(row))):
                if isinstance(event, Result):
                    event.folder = self.folder
                    return event
        return None

    def _read(self, offsets: Iterable[int]) -> Iterator[Event]:
        with self._path.open("rb") as file:
            for offset in offsets:
                file.seek(offset)
                try:
                    event = decode(file.readline())
                except (ValueError, StopIteration):
                    raise InputError(f"{self._path} is damaged at byte {offset:,}") from None
                yield event

    def result(self, row: int) -> Result | None:
        """The row's latest result, with its trace. None if the row did not finish."""
        trace: list[Event] = []
        result = None
        for event in self.events(row):
            if isinstance(event, RowStarted):
                trace, result = [self.header], None
            if isinstance(event, Result):
                result = event
            else:
                trace.append(event)
        if result:
            result.trace, result.folder = trace, self.folder
        return result

    def finished_row(self, row: int) -> Result:
        """`result`, for a row that a user named."""
        if result := self.result(row):
            return result
        rows = f"its rows go from 0 to {self.rows - 1}" if self.rows else "it has none"
        raise InputError(f"{self.folder.name} has no finished row {row}; {rows}")

    def results(self) -> Iterator[Result]:
        """The finished rows, in order."""
        return filter(None, map(self.result, range(self.rows)))


def run_folders(root: Path = ROOT) -> list[Path]:
    """The runs under `root`. The last is the one written to last."""
    traces = sorted(root.glob(f"*/{TRACE_FILE}"), key=lambda file: file.stat().st_mtime_ns)
    return [trace.parent for trace in traces]


def runs_of_job(root: Path, job: str) -> list[SavedRun]:
    """The runs with this `RunStarted.job`, from the one begun last."""
    runs = []
    for trace in root.glob(f"*/{TRACE_FILE}"):
        with suppress(OSError, InputError), trace.open("rb") as file:
            if f'"job": "{job}"'.encode() in file.readline():
                runs.append(SavedRun(trace.parent))
    return sorted(runs, key=lambda run: run.header.time, reverse=True)
