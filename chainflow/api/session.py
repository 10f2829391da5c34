"""`Session`: owns the models, and runs pipelines on them from any thread or task."""

import asyncio
import os
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Callable,
    Generator,
    Iterable,
    Iterator,
    Mapping,
)
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, Self

from chainflow.api.loading import Source, load
from chainflow.api.window import Inputs, Numbered, RowSource, Window, Work
from chainflow.backends.pool import ModelPool, Opener
from chainflow.errors import ChainflowError
from chainflow.events import FORMAT, Event, Result, RunFinished, RunStarted
from chainflow.loop import BackgroundLoop, HostTasks
from chainflow.model import Backend, Progress
from chainflow.plan import Plan
from chainflow.runtime import Past, Run, run_row
from chainflow.runtime.tasks import cancel_all
from chainflow.trace.store import SHELF, TraceWriter
from chainflow.version import __version__

Observer = Callable[[RunStarted], AbstractContextManager[Callable[[Event], None]]]

_END: Any = object()


class Session:
    """Concurrent callers share each model and its batches.

    `model` overrides the pipelines' own, and `CHAINFLOW_MODEL` does if it is not given.
    `backends` adds schemes for model specs. `trace_dir` saves each run in a folder there.
    `on_event` sees every event but tokens; `progress` sees downloads. `threads` and `context`
    are for GGUF models, and by default follow the machine and the model. `observer` is entered
    around each run, in the caller's context, and gives a listener for that run alone.

    The async calls run on the caller's loop, and the sync ones on a loop that the session owns.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Backend | None = None,
        *,
        seed: int = 0,
        trace_dir: str | os.PathLike[str] | None = None,
        backends: Mapping[str, Opener] | None = None,
        on_event: Callable[[Event], None] | None = None,
        observer: Observer | None = None,
        progress: Progress | None = None,
        threads: int | None = None,
        context: int | None = None,
    ) -> None:
        model = os.fspath(model) if isinstance(model, os.PathLike) else model
        override = model or os.environ.get("CHAINFLOW_MODEL") or None
        self.trace_dir = None if trace_dir is None else Path(trace_dir).absolute()
        shelf = self.trace_dir and self.trace_dir / SHELF
        options = {"threads": threads, "context": context, "shelf": shelf}
        self.models = ModelPool(override, backends or {}, progress, options)
        self._seed = seed
        self._listeners = [on_event] if on_event else []
        self._observer = observer
        self._loop = BackgroundLoop()
        self._tasks = HostTasks()
        self._closed = False

    def run(
        self,
        pipeline: Plan | Source,
        inputs: Mapping[str, Any] | None = None,
        *,
        seed: int | None = None,
    ) -> Result:
        """Run one row. Bad inputs raise InputError; a row that fails is a result like any other."""
        row = self._one_row(_plan(pipeline), inputs, seed, None)
        return self._loop.wait(self._loop.submit(row))

    async def arun(
        self,
        pipeline: Plan | Source,
        inputs: Mapping[str, Any] | None = None,
        *,
        seed: int | None = None,
    ) -> Result:
        row = self._one_row(_plan(pipeline), inputs, seed, None)
        return await self._tasks.wait(self._tasks.start(row))

    def map(
        self, pipeline: Plan | Source, rows: Iterable[Inputs], *, seed: int | None = None
    ) -> Generator[Result, None, None]:
        """Run many rows together. N rows in, N results out, in order; a bad row is an `error`."""
        with self.new_run(_plan(pipeline), seed) as run:
            source = RowSource(rows)
            yield from self.run_numbered(run, enumerate(source))
            source.raise_if_broken()

    async def amap(
        self,
        pipeline: Plan | Source,
        rows: Iterable[Inputs] | AsyncIterable[Inputs],
        *,
        seed: int | None = None,
    ) -> AsyncGenerator[Result, None]:
        with self.new_run(_plan(pipeline), seed) as run:
            window = Window(run, self._tasks.start)
            source, numbers = RowSource(rows), count()
            incoming = aiter(source)
            arrival = asyncio.ensure_future(anext(incoming, _END))
            try:
                while True:
                    # The source may be a queue that waits for the results of its earlier rows.
                    await asyncio.wait([arrival, *window.oldest()], return_when="FIRST_COMPLETED")
                    if arrival.done():
                        if (inputs := arrival.result()) is _END:
                            break
                        window.add(next(numbers), inputs)
                        arrival = asyncio.ensure_future(anext(incoming, _END))
                    for task in window.due():
                        yield await self._tasks.wait(task)
                for task in window.drain():
                    yield await self._tasks.wait(task)
                source.raise_if_broken()
            finally:
                await cancel_all([arrival, *window.pending])

    def stream(
        self,
        pipeline: Plan | Source,
        inputs: Mapping[str, Any] | None = None,
        *,
        seed: int | None = None,
    ) -> Generator[Event, None, None]:
        """Run one row, giving its events and tokens as they happen. The last is the Result."""
        yield from self._loop.iterate(self.astream(_plan(pipeline), inputs, seed=seed))

    async def astream(
        self,
        pipeline: Plan | Source,
        inputs: Mapping[str, Any] | None = None,
        *,
        seed: int | None = None,
    ) -> AsyncGenerator[Event, None]:
        loop, events = asyncio.get_running_loop(), asyncio.Queue[Event | None]()

        def forward(event: Event | None) -> None:
            with suppress(RuntimeError):  # a last token may come after the loop has closed
                loop.call_soon_threadsafe(events.put_nowait, event)

        task = self._tasks.start(self._one_row(_plan(pipeline), inputs, seed, forward))
        task.add_done_callback(lambda _: forward(None))
        try:
            while (event := await events.get()) and not isinstance(event, Result):
                yield event
            yield await self._tasks.wait(task)
        finally:
            await cancel_all([task])

    def close(self) -> None:
        """Cancel what still runs, and free the models. It may be called more than once."""
        self._closed = True
        self._tasks.cancel()
        self._loop.close()
        self.models.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    async def _one_row(
        self,
        plan: Plan,
        inputs: Mapping[str, Any] | None,
        seed: int | None,
        on_event: Callable[[Event], None] | None,
    ) -> Result:
        given = {} if inputs is None else inputs
        plan.bind(given)  # with a single row, bad inputs are the caller's mistake
        with self.new_run(plan, seed) as run:
            run.on_token = on_event
            run.listeners += [on_event] if on_event else []
            return await run_row(run, 0, given)

    def run_numbered(self, run: Run, rows: Numbered, work: Work = run_row) -> Iterator[Result]:
        """For chainflow's own tools: `map` inside a run that the caller began, of numbered rows."""
        window = Window(run, self._loop.submit, work)
        try:
            source = RowSource(rows)
            for row in source:
                if row:
                    window.add(*row)
                yield from map(self._loop.wait, window.due())
            yield from map(self._loop.wait, window.drain())
            source.raise_if_broken()
        finally:
            for future in window.pending:
                future.cancel()

    @contextmanager
    def new_run(
        self, plan: Plan, seed: int | None, past: Past | None = None, **facts: Any
    ) -> Iterator[Run]:
        """For chainflow's own tools: a run, saved if this session saves runs.

        `facts` set fields of its header.
        """
        if self._closed:
            raise ChainflowError("the session is closed")
        header = RunStarted(
            format=FORMAT,
            version=__version__,
            time=datetime.now(UTC).isoformat(),
            pipeline=plan.name,
            path=str(plan.path) if plan.path else None,
            source=plan.source,
            fingerprint=plan.fingerprint,
            model=self.models.override,
            seed=self._seed if seed is None else seed,
            steps=plan.outline,
            outputs=plan.output_steps,
            folder=str(plan.folder) if plan.folder else None,
            settings=plan.settings,
            model_replaces_all=self.models.replaces_all,
        )
        header = replace(header, **facts)
        writer = TraceWriter.create(self.trace_dir, plan.name) if self.trace_dir else None
        with closing(writer) if writer else nullcontext():
            if writer:
                writer.write(header)
            with self.open_run(plan, header, writer, past) as run:
                yield run

    @contextmanager
    def open_run(
        self, plan: Plan, header: RunStarted, writer: TraceWriter | None, past: Past | None
    ) -> Iterator[Run]:
        """For chainflow's own tools: go on with a run whose trace has its header already."""
        run = Run(plan, self.models, header, writer.folder if writer else None, past)
        run.began -= (datetime.now(UTC) - datetime.fromisoformat(header.time)).total_seconds()
        with self._observer(header) if self._observer else nullcontext() as listener:
            run.listeners += [*self._listeners, listener] if listener else self._listeners
            run.emit(header)
            if writer:
                run.listeners.insert(0, writer.write)
            yield run
            run.emit(RunFinished(run.now(), run.rows))


def _plan(pipeline: Plan | Source) -> Plan:
    return pipeline if isinstance(pipeline, Plan) else load(pipeline)
