"""What `run` prints: each row's result, and at the end a summary."""

import sys
from collections import Counter
from dataclasses import dataclass, field

from chainflow.cli.terminal import emit, is_watched, say
from chainflow.events import Failure, Result
from chainflow.files import json_line
from chainflow.values.exact import to_text

_STATUSES = ("ok", "flagged", "failed", "error")
_MOST_ROWS_EXPLAINED = 20
_MOST_ORIGINS = 3  # `chainflow why` groups the rest


def explain(result: Result, prefix: str, *, with_origin: bool) -> None:
    """Tell the user why a row is not ok."""
    for failure in result.failures:
        say(f"{prefix}{result.status}: {failure}")
    if with_origin and result.failures[0].step and (diagnosis := result.why()):
        say(diagnosis.short())


def describe_counts(statuses: Counter[str]) -> str:
    """As in `12 rows: 9 ok, 3 failed`."""
    counts = ", ".join(f"{statuses[name]:,} {name}" for name in _STATUSES if statuses[name])
    rows = f"{statuses.total():,} row{'s' * (statuses.total() != 1)}"
    return f"{rows}: {counts}" if counts else rows


@dataclass
class Printer:
    """`numbered` is for the rows of a data file, and `saved` means that they go to `-o`."""

    as_json: bool
    numbered: bool = False
    saved: bool = False
    statuses: Counter[str] = field(default_factory=Counter)
    _places: Counter[tuple[str, str]] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        # On the bar's own screen, only what goes through `say` stays clear of it.
        self._under_bar = self.numbered and is_watched() and sys.stdout.isatty()

    @property
    def failed(self) -> int:
        return self.statuses["failed"] + self.statuses["error"]

    def show(self, result: Result) -> None:
        self.statuses[result.status] += 1
        prefix = f"row {result.row}: " if self.numbered else ""
        if self.as_json:
            line = json_line(result.to_dict())
            say(line.decode().rstrip()) if self._under_bar else emit(line)
        elif not result.failed and not self.saved:
            for name, value in result.outputs.items():
                (say if self._under_bar else emit)(f"{prefix}{name}: {to_text(value)}")
        if not result.ok:
            self._places.update({(result.status, _place(f)) for f in result.failures})
            not_ok = self.statuses.total() - self.statuses["ok"]
            if not_ok <= _MOST_ROWS_EXPLAINED or not (self.as_json or self.saved):
                explain(result, prefix, with_origin=result.failed and self.failed <= _MOST_ORIGINS)
            elif not_ok == _MOST_ROWS_EXPLAINED + 1:
                say("further failures are only in the results")

    def summarize(self) -> None:
        say(describe_counts(self.statuses))
        width = len(f"{max(self._places.values(), default=0):,}")
        for (status, place), rows in sorted(self._places.items(), key=lambda p: (-p[1], p[0])):
            say(f"  {rows:>{width},} {status}: {place}")


def _place(failure: Failure) -> str:
    return ", ".join(filter(None, (failure.step, failure.check))) or "inputs or outputs"
