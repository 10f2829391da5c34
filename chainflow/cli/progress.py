"""How far a run of many rows has come: a bar in a terminal, and now and then a line elsewhere."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from math import inf
from typing import TYPE_CHECKING

from chainflow.cli.terminal import console, is_watched, printable, say

if TYPE_CHECKING:
    from rich.table import Table

_SECONDS_BETWEEN_LINES = 60
_ROWS_FOR_A_RATE = 32


class RowProgress:
    def __init__(self, total: int | None, label: str) -> None:
        self._total = total
        self._label = printable(label)
        self._done = self._failed = self._resumed = 0
        self._began = self._last_line = time.monotonic()
        self._watched = is_watched()

    def advance(self, *, failed: bool = False, resumed: bool = False) -> None:
        """Count a row. A resumed one took no time, so it stays out of the rate."""
        self._done += 1
        self._failed += failed
        self._resumed += resumed
        if not self._watched and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            say(f"{self._label} {self}".strip())

    def __str__(self) -> str:
        of_total = "" if self._total is None else f"/{self._total:,}"
        parts = [f"{self._done:,}{of_total} rows"]
        if self._knows_rate():
            rate = (self._done - self._resumed) / max(time.monotonic() - self._began, 1e-9)
            parts.append(f"{rate:,.1f} rows/s" if rate >= 1 else f"{1 / rate:,.1f} s/row")
            if self._total is not None:
                left = round(max(self._total - self._done, 0) / rate)
                parts.append(f"{timedelta(seconds=left)} left")
        return ", ".join([*parts, f"{self._failed:,} failed"])

    def _knows_rate(self) -> bool:
        """Rows run together, so the first few to end have paid for much of the others' work."""
        to_run = inf if self._total is None else self._total - self._resumed
        return self._done - self._resumed >= max(1, min(_ROWS_FOR_A_RATE, to_run / 2))

    def __rich__(self) -> "Table":
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        line = Table.grid(padding=(0, 1))
        label = [self._label] if self._label else []
        line.add_row(*label, ProgressBar(self._total, self._done, width=24), str(self))
        return line


@contextmanager
def row_progress(total: int | None, label: str = "") -> Iterator[RowProgress]:
    """While the bar shows, what `say` writes goes above it."""
    progress = RowProgress(total, label)
    if not is_watched():
        yield progress
        return
    from rich.live import Live

    with Live(progress, console=console(), transient=True, redirect_stdout=False):
        yield progress
