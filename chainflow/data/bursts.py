"""Cuts a pipe's rows where its writer pauses, so that the rows so far can be answered."""

from collections.abc import Iterable, Iterator
from concurrent.futures import wait
from typing import TypeVar

from chainflow import threads

T = TypeVar("T")

PAUSE_SECONDS = 0.02


def bursts(rows: Iterable[T]) -> Iterator[Iterator[T]]:
    """Each burst must be used up before the next is asked for. There is at least one."""
    unread, has_ended = iter(rows), False

    def read() -> list[T]:
        return next(([row] for row in unread), [])

    arrival = threads.submit(read)

    def burst() -> Iterator[T]:
        nonlocal arrival, has_ended
        while arrived := arrival.result():
            yield arrived[0]
            arrival = threads.submit(read)
            if not wait([arrival], PAUSE_SECONDS).done:
                return
        has_ended = True

    while not has_ended:
        yield burst()
