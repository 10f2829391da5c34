"""Blocking work runs here, off the event loop.

The threads are daemons, unlike `concurrent.futures`' own: a user's function that never returns
must not keep the process alive after its row has timed out or been cancelled.
"""

import asyncio
import contextvars
import inspect
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

MAX_THREADS = 512
_IDLE_SECONDS = 10
_MOMENT_SECONDS = 0.0001

_jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
_lock = threading.Lock()
_threads = 0
_unfinished = 0


def submit(work: Callable[[], T]) -> Future[T]:
    """Start `work` in a thread."""
    future: Future[T] = Future()

    def job() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    future.set_running_or_notify_cancel()
    _start(job)
    return future


async def call_function(function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
    """Call an `async def` on the running loop, and any other function in a thread."""
    try:
        if inspect.iscoroutinefunction(function):
            return await function(*arguments, **named)
        call = _Call(partial(contextvars.copy_context().run, function, *arguments, **named))
        _start(call.run)
        await call.finished()
        if call.error:
            raise call.error
        return await call.result if inspect.isawaitable(call.result) else call.result
    except (StopIteration, SystemExit, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        # Left as they are, these would end more than the function's own row.
        raise RuntimeError(f"the function raised {error!r}") from error


class _Call:
    """Most functions return at once. Waiting a moment for that is cheaper than waking the loop."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self.result: Any = None
        self.error: BaseException | None = None
        self._work = work
        self._running = threading.Lock()
        self._running.acquire()
        self._waiter: asyncio.Future[None] | None = None

    def run(self) -> None:
        try:
            if not (self._waiter and self._waiter.cancelled()):
                self.result = self._work()
        except BaseException as error:
            self.error = error
        self._running.release()
        if waiter := self._waiter:
            with suppress(RuntimeError):  # the loop has closed, so nobody is waiting
                waiter.get_loop().call_soon_threadsafe(_wake, waiter)

    async def finished(self) -> None:
        if not self._running.acquire(timeout=_MOMENT_SECONDS):
            self._waiter = asyncio.get_running_loop().create_future()
            if self._running.locked():  # or it ended just before it could see the waiter
                await self._waiter


def _wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)


def _start(job: Callable[[], None]) -> None:
    global _threads, _unfinished
    with _lock:
        _unfinished += 1
        if _threads < min(_unfinished, MAX_THREADS):
            threading.Thread(target=_serve, name="chainflow-worker", daemon=True).start()
            _threads += 1
    _jobs.put(job)


def _serve() -> None:
    global _threads, _unfinished
    while True:
        try:
            _jobs.get(timeout=_IDLE_SECONDS)()
        except Empty:
            with _lock:
                if _threads > _unfinished:
                    _threads -= 1
                    return
        else:
            with _lock:
                _unfinished -= 1


def _forget_threads() -> None:
    """A forked child has none of its parent's threads."""
    global _jobs, _lock, _threads, _unfinished
    _jobs, _lock, _threads, _unfinished = SimpleQueue(), threading.Lock(), 0, 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
