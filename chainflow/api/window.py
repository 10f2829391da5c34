"""Many rows at once, results in input order, in bounded memory."""

import asyncio
from collections import deque
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Iterable,
    Iterator,
    Mapping,
)
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from chainflow.errors import InputError
from chainflow.events import Result
from chainflow.runtime import Run, run_row

ROWS_AT_ONCE = 64
"""Enough to keep the engine's batch full."""
ROWS_AHEAD = 256
"""Later rows go on past a slow one, but only this far."""

Inputs = Mapping[str, Any] | InputError
Numbered = Iterable[tuple[int, Inputs] | None]
"""None is a pause: no row has come yet, and any results that are ready should be given."""
Work = Callable[[Run, int, Inputs], Awaitable[Result]]
T = TypeVar("T")
F = TypeVar("F", asyncio.Task[Result], Future[Result])


class RowSource(Generic[T]):
    """The caller's rows. If they break off, the error waits until the rows before it are out."""

    def __init__(self, rows: Iterable[T] | AsyncIterable[T]) -> None:
        if isinstance(rows, Mapping | str):
            raise InputError("`map` takes a list of rows; for a single row, use `run`")
        self._rows: Any = rows
        self._error: Exception | None = None

    def __iter__(self) -> Iterator[T]:
        try:
            yield from self._rows
        except Exception as error:
            self._error = error

    async def __aiter__(self) -> AsyncIterator[T]:
        if not isinstance(self._rows, AsyncIterable):
            for inputs in self:
                yield inputs
            return
        try:
            async for inputs in self._rows:
                yield inputs
        except Exception as error:
            self._error = error

    def raise_if_broken(self) -> None:
        if self._error:
            raise self._error


class Window(Generic[F]):
    """The rows that have been started and not yet handed out. The caller does the waiting."""

    def __init__(
        self, run: Run, start: Callable[[Coroutine[Any, Any, Result]], F], work: Work = run_row
    ) -> None:
        self._run = run
        self._work = work
        self._start: Callable[[Coroutine[Any, Any, Result]], F] = start
        self._slots = asyncio.Semaphore(ROWS_AT_ONCE)
        self.pending: deque[F] = deque()

    def add(self, index: int, inputs: Inputs) -> None:
        # Copied, because a source may fill the same dict again for its next row.
        own = dict(inputs) if isinstance(inputs, Mapping) else inputs
        self.pending.append(self._start(self._row(index, own)))

    def oldest(self) -> list[F]:
        return [self.pending[0]] if self.pending else []

    def due(self) -> Iterator[F]:
        """The next rows in order that are done, or that must be waited for to make room."""
        while self.pending and (self.pending[0].done() or len(self.pending) >= ROWS_AHEAD):
            yield self.pending[0]
            self.pending.popleft()

    def drain(self) -> Iterator[F]:
        while self.pending:
            yield self.pending[0]
            self.pending.popleft()

    async def _row(self, index: int, inputs: Inputs) -> Result:
        async with self._slots:
            return await self._work(self._run, index, inputs)
