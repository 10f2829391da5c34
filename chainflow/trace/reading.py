"""Read a saved run back into events, a row at a time, so that its size does not matter."""

import json
import re
from array import array
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from chainflow.errors import InputError, suggest
from chainflow.events import EVENTS, FORMAT, Event, Result, RowStarted, RunStarted
from chainflow.trace.store import ROOT, TRACE_FILE

# The writer puts these keys first, so a line's row is known without parsing the line.
_OPENING = re.compile(rb'\{"event": "(\w+)", (?:"address": \{)?(?:"row": (\d+))?')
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
        self.size = 0
        self.finished = False
        with path.open("rb") as file:
            for line in file:
                if not line.endswith(b"\n"):
                    break  # a kill cut it off
                opening = _OPENING.match(line)
                if opening is None:
                    raise InputError(f"{path} is damaged at byte {self.size:,}")
                self.finished = opening[1] == b"run_finished"
                if opening[2]:
                    self._add(int(opening[2]))
                self.size += len(line)

    def _add(self, row: int) -> None:
        self.last.extend([_NONE] * (row + 1 - len(self.last)))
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
            header = decode(first)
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

    @property
    def finished(self) -> bool:
        return self._index.finished

    @property
    def rows(self) -> int:
        """How many rows were started."""
        return len(self._index.last)

    def events(self, row: int) -> list[Event]:
        """All that was recorded for a row, over every time that it was started."""
        events: list[Event] = []
        if offsets := self._index.offsets_of(row):
            with self._path.open("rb") as file:
                for offset in offsets:
                    file.seek(offset)
                    try:
                        events.append(decode(file.readline()))
                    except (ValueError, StopIteration):
                        raise InputError(f"{self._path} is damaged at byte {offset:,}") from None
        return events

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

    def results(self) -> Iterator[Result]:
        """The finished rows, in order."""
        return filter(None, map(self.result, range(self.rows)))


def run_folders(root: Path = ROOT) -> list[Path]:
    """The runs under `root`. The last is the one written to last."""
    traces = sorted(root.glob(f"*/{TRACE_FILE}"), key=lambda file: file.stat().st_mtime_ns)
    return [trace.parent for trace in traces]
