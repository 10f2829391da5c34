"""Deal a run's rows out to the workers, and give their results in order, in bounded memory.

A row's events reach the run all at once, with its result. So the record holds each row once,
however often Ray had to start it.
"""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import RayActorError, RayError

from chainflow.api.window import ROWS_AHEAD, ROWS_AT_ONCE, Inputs, Numbered, RowSource
from chainflow.cluster.crew import RETRIES, Crew, gist
from chainflow.cluster.shipping import PackedRun, pickled
from chainflow.cluster.worker import Task
from chainflow.errors import ChainflowError, InputError
from chainflow.events import Call, FunctionCall, Result
from chainflow.runtime import Run

_CHECK_SECONDS = 2


class Dispatch:
    def __init__(self, crew: Crew, run: Run, packed: PackedRun) -> None:
        self._crew, self._run, self._packed = crew, run, ray.put(packed)
        self._workers = crew.workers
        self._running: dict[Any, int] = {}
        """The worker that each task went to."""
        self._order: deque[int] = deque()
        self._finished: dict[int, Result] = {}

    def results(self, rows: Numbered) -> Iterator[Result]:
        source = RowSource(rows)
        try:
            for row in source:
                if row:
                    self._send(*row)
                yield from self._collect(wait=False)
                while self._is_full():
                    yield from self._collect(wait=True)
            while self._order:
                yield from self._collect(wait=True)
            source.raise_if_broken()
        finally:
            for task in self._running if self._crew.workers else ():
                ray.cancel(task)

    def _is_full(self) -> bool:
        count = len(self._workers)
        return len(self._running) >= ROWS_AT_ONCE * count or len(self._order) >= ROWS_AHEAD * count

    def _send(self, index: int, inputs: Inputs) -> None:
        self._crew.require_open()
        try:
            sent = pickled("the row", inputs)
        except InputError as error:
            sent = pickled("the row", error)
        past = self._run.past
        events = past.events(index) if past else ()
        task = Task(
            self._packed,
            index,
            sent,
            self._run.now(),
            [event for event in events if isinstance(event, Call | FunctionCall)],
            past and replace(past, events=lambda _: ()),
        )
        loads = Counter(self._running.values())
        idlest = min(range(len(self._workers)), key=loads.__getitem__)
        self._running[self._workers[idlest].run_row.remote(task)] = idlest
        self._order.append(index)

    def _collect(self, *, wait: bool) -> Iterator[Result]:
        """Record every row that has finished, and give those whose turn has come."""
        self._crew.require_open()
        if not (tasks := list(self._running)):
            return
        if wait and not ray.wait(tasks, timeout=_CHECK_SECONDS)[0]:
            self._crew.require_room()
        for task in ray.wait(tasks, num_returns=len(tasks), timeout=0)[0]:
            del self._running[task]
            self._record(_result_of(task))
        while self._order and self._order[0] in self._finished:
            yield self._finished.pop(self._order.popleft())

    def _record(self, result: Result) -> None:
        for event in result.trace:
            self._run.emit(event)
        result.trace.insert(0, self._run.header)
        result.folder = self._run.folder
        self._run.emit(result)
        self._finished[result.row] = result


def _result_of(task: Any) -> Result:
    try:
        outcome: Result | ChainflowError = ray.get(task)
    except RayActorError as error:
        raise ChainflowError(
            f"a Ray worker is lost, or died on each of {RETRIES + 1} tries at the same rows; "
            "it may be short of memory, or a python step may crash it"
        ) from error
    except RayError as error:
        raise ChainflowError(f"Ray could not run a row: {gist(error)}") from error
    if isinstance(outcome, ChainflowError):
        raise outcome
    return outcome
