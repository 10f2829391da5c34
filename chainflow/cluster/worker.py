"""A Ray actor that runs rows. Each task brings all that it needs, so a restart loses nothing."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import ray

from chainflow import threads
from chainflow.backends.files import fetch
from chainflow.backends.files.specs import STARTER
from chainflow.backends.pool import ModelPool
from chainflow.cluster.parcels import node_lock
from chainflow.cluster.shipping import PackedModel, PackedRun, Pickled
from chainflow.errors import ChainflowError, HintError, ModelError
from chainflow.events import Event, Result
from chainflow.model import Backend
from chainflow.plan import Plan
from chainflow.runtime import Past, Run, run_row
from chainflow.runtime.calls import digest
from chainflow.version import __version__

T = TypeVar("T")

_MOST_KEPT = 16
"""Of runs, plans and models, so that a long session does not grow."""


@dataclass(frozen=True)
class Equipment:
    """The settings of a session that its workers share."""

    model: Pickled
    backends: Pickled
    context: int | None


@dataclass(frozen=True)
class Task:
    """One row."""

    run: Any
    """A reference to the PackedRun, which a worker fetches only for its first row."""
    index: int
    inputs: Pickled
    at: float
    """The time on the run's clock. The clocks of the nodes need not agree."""
    recorded: list[Event]
    past: Past | None
    """Only for its rules: its events are in `recorded`."""


class _NodeModels:
    """Opens this node's copy of a model, while the run goes on calling it by its own spec."""

    def __init__(self, pool: ModelPool) -> None:
        self._pool = pool
        self._copies: dict[str, Future[str]] = {}
        self.shipped: dict[str, PackedModel] = {}

    def choose(self, of_step: str | None, of_pipeline: str | None) -> str:
        return self._pool.choose(of_step, of_pipeline)

    async def open(self, spec: str) -> Backend:
        return await self._pool.open(await _once(self._copies, spec, lambda: self._obtain(spec)))

    def _obtain(self, spec: str) -> str:
        try:
            if spec in self.shipped:
                return self.shipped[spec].unpack()
            if spec == STARTER or spec.startswith("hf:"):
                with node_lock(digest(spec)):
                    fetch(spec)
        except (HintError, OSError) as error:
            raise ModelError(f"a Ray worker cannot store the model '{spec}': {error}") from None
        return spec


class Worker:
    """Its rows run together on one event loop, and share each model's batches."""

    def __init__(self, equipment: Equipment, cpus: int) -> None:
        options = {"threads": cpus, "context": equipment.context}
        pool = ModelPool(equipment.model.load(), equipment.backends.load(), None, options)
        self._models = _NodeModels(pool)
        self._runs: dict[Any, Future[Run]] = {}
        self._plans: dict[str, Plan] = {}

    async def version(self) -> str:
        return __version__

    async def run_row(self, task: Task) -> Result | ChainflowError:
        """An error is returned and not raised, since Ray would wrap it in a traceback."""
        try:
            shared = await _once(self._runs, task.run, lambda: self._unpack(ray.get(task.run)))
            past = task.past and replace(task.past, events=lambda _: task.recorded)
            run = Run(shared.plan, self._models, shared.header, past=past, identity=shared.identity)
            run.began -= task.at
            result = await run_row(run, task.index, task.inputs.load())
        except ChainflowError as error:
            return error
        return replace(result, trace=result.trace[1:])  # the header need not travel back

    def _unpack(self, packed: PackedRun) -> Run:
        self._models.shipped |= packed.models
        plan = self._plans.get(packed.plan.key) or packed.plan.build()
        _keep(self._plans, packed.plan.key, plan)
        return Run(plan, self._models, packed.header)


async def _once(started: dict[Any, Future[T]], key: object, work: Callable[[], T]) -> T:
    """Do blocking work in a thread, for all the rows that ask. Work that failed is tried anew."""
    future = started.get(key)
    if future is None or (future.done() and future.exception()):
        _keep(started, key, future := threads.submit(work))
    return future.result() if future.done() else await asyncio.wrap_future(future)


def _keep(recent: dict[Any, T], key: object, value: T) -> None:
    recent[key] = value
    for oldest in list(recent)[:-_MOST_KEPT]:
        recent.pop(oldest, None)
