"""An event loop on its own thread. It lets the sync calls work anywhere, notebooks included."""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator, Coroutine, Iterator
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from chainflow.errors import ChainflowError

T = TypeVar("T")

_CLOSED = "the session was closed during the run"


class BackgroundLoop:
    def __init__(self) -> None:
        # The collector may finish an abandoned `iterate` at any moment, even inside `submit`.
        self._lock = threading.RLock()
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None
        self._tasks: dict[Future[Any], asyncio.Task[Any]] = {}
        """Only the loop's thread holds these. A future of `run_coroutine_threadsafe` has its caller
        free the task, in a weak reference's callback that swallows a Ctrl-C."""
        self._process = 0
        self._closed = False

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        with self._lock:
            if self._closed:
                work.close()
                raise ChainflowError("the session is closed")
            if self._running is None:
                loop = asyncio.new_event_loop()
                thread = threading.Thread(target=_serve, args=[loop], name="chainflow", daemon=True)
                thread.start()
                self._running, self._process = (loop, thread), os.getpid()
            loop, thread = self._running
            if self._process != os.getpid():  # the thread stayed behind, so nothing would answer
                work.close()
                raise ChainflowError("a session cannot be used after a fork: open one here")
            if thread is threading.current_thread():
                work.close()
                raise ChainflowError("an async step would block its own loop: await session.arun")
            future: Future[T] = Future()
            future.add_done_callback(partial(self._stop_if_cancelled, loop))
            loop.call_soon_threadsafe(self._start, work, future)
            return future

    def _start(self, work: Coroutine[Any, Any, T], future: Future[T]) -> None:
        self._tasks[future] = task = asyncio.create_task(work)
        task.add_done_callback(partial(self._hand_over, future))

    def _hand_over(self, future: Future[T], task: asyncio.Task[T]) -> None:
        del self._tasks[future]
        with suppress(InvalidStateError):  # the caller has cancelled it
            if task.cancelled():
                future.cancel()
            elif (error := task.exception()) is not None:
                future.set_exception(error)
            else:
                future.set_result(task.result())

    def _stop_if_cancelled(self, loop: asyncio.AbstractEventLoop, future: Future[T]) -> None:
        if future.cancelled():
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(
                    lambda: (task := self._tasks.get(future)) and task.cancel()
                )

    def wait(self, future: Future[T]) -> T:
        """The result. If the caller is interrupted instead, the work is cancelled."""
        try:
            return future.result()
        except CancelledError:
            raise ChainflowError(_CLOSED) from None
        finally:
            future.cancel()

    def iterate(self, items: AsyncGenerator[T, None]) -> Iterator[T]:
        async def take() -> list[T]:
            async for item in items:
                return [item]
            return []

        async def finish() -> None:
            with suppress(RuntimeError):  # it still runs if `wait` has only just cancelled it
                await items.aclose()

        try:
            while taken := self.wait(self.submit(take())):
                yield taken[0]
        finally:
            with suppress(ChainflowError):
                self.submit(finish())

    def close(self) -> None:
        with self._lock:
            running, self._running, self._closed = self._running, None, True
        if running:
            loop, thread = running
            loop.call_soon_threadsafe(loop.stop)
            if thread is not threading.current_thread():
                thread.join()


class HostTasks:
    """Work on the callers' own loops, kept track of so that any thread can cancel it all."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def wait(self, task: asyncio.Task[T]) -> T:
        try:
            return await task
        except asyncio.CancelledError:
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise
            raise ChainflowError(_CLOSED) from None

    def cancel(self) -> None:
        for task in self._tasks.copy():
            with suppress(RuntimeError):  # its loop has closed
                task.get_loop().call_soon_threadsafe(task.cancel)


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop):  # on exit it cancels what still runs
        loop.run_forever()
