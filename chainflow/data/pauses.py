"""Marks where a pipe's writer pauses, so that waiting for a row holds back no result."""

from collections.abc import Iterable, Iterator
from concurrent.futures import wait
from typing import TypeVar

from chainflow import threads

T = TypeVar("T")

PAUSE_SECONDS = 0.02


def with_pauses(rows: Iterable[T]) -> Iterator[T | None]:
    """The rows, and a None every so often while the next has yet to come."""
    unread = iter(rows)
    while True:
        arrival = threads.submit(lambda: next(([row] for row in unread), []))
        while not wait([arrival], PAUSE_SECONDS).done:
            yield None
        if not (arrived := arrival.result()):
            return
        yield arrived[0]
