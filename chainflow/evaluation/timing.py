"""The wall time of a run, less the time that it waited for models to load."""

import time

from chainflow.model import Backend
from chainflow.runtime import Models


class Stopwatch:
    """Stands between a run and its models, and stops while any row waits for one."""

    def __init__(self, models: Models) -> None:
        self._models = models
        self._waiting = 0
        self._counted = 0.0
        self._since = time.perf_counter()

    @property
    def seconds(self) -> float:
        return self._counted + time.perf_counter() - self._since

    def choose(self, of_step: str | None, of_pipeline: str | None) -> str:
        return self._models.choose(of_step, of_pipeline)

    async def open(self, spec: str) -> Backend:
        if not self._waiting:
            self._counted = self.seconds
        self._waiting += 1
        try:
            return await self._models.open(spec)
        finally:
            self._waiting -= 1
            self._since = time.perf_counter()
