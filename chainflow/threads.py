"""Blocking work runs here, off the event loop.

The threads are daemons, unlike `concurrent.futures`' own: a user's function that never returns
must not keep the process alive after its row has timed out or been cancelled.
"""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

MAX_THREADS = 512
_IDLE_SECONDS = 10

_jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = SimpleQueue()
_lock = threading.Lock()
_threads = 0
_unfinished = 0


def submit(work: Callable[[], T]) -> Future[T]:
    """Start `work` in a thread, in the caller's context."""
    global _threads, _unfinished
    future: Future[T] = Future()
    with _lock:
        _unfinished += 1
        if _threads < min(_unfinished, MAX_THREADS):
            threading.Thread(target=_serve, name="chainflow-worker", daemon=True).start()
            _threads += 1
    _jobs.put((future, partial(contextvars.copy_context().run, _guarded, work)))
    return future


async def call_function(function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
    """Call an `async def` on the running loop, and any other function in a thread."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments, **named)
    result = await asyncio.wrap_future(submit(partial(function, *arguments, **named)))
    return await result if inspect.isawaitable(result) else result


def _guarded(work: Callable[[], T]) -> T:
    try:
        return work()
    except (StopIteration, SystemExit) as error:  # the first would hang a task, the second a loop
        raise RuntimeError(f"the function raised {error!r}") from error


def _serve() -> None:
    global _threads
    while True:
        try:
            _run(*_jobs.get(timeout=_IDLE_SECONDS))
        except Empty:
            with _lock:
                if _threads > _unfinished:
                    _threads -= 1
                    return


def _run(future: Future[T], work: Callable[[], T]) -> None:
    global _unfinished
    try:
        if future.set_running_or_notify_cancel():
            future.set_result(work())
    except BaseException as error:
        future.set_exception(error)
    finally:
        with _lock:
            _unfinished -= 1
