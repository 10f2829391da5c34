"""A GGUF model on the CPU, behind the back-end interface."""

import asyncio
import weakref
from pathlib import Path

from chainflow.backends.llama.calls import Call
from chainflow.backends.llama.engine import Engine
from chainflow.backends.llama.native import Model
from chainflow.backends.llama.resources import choose_limits, free_memory, usable_cpus
from chainflow.errors import ModelError
from chainflow.log import debug
from chainflow.model import Backend, Reply, Request

MOST_THREADS = 512  # ggml's own limit
LARGEST_CONTEXT = 1 << 24


class LlamaBackend(Backend):
    """Batches all the requests that it is given. Making one blocks while the model loads.

    `context` is the most tokens in the cache, which also bounds each request. `shelf` is a
    folder in which to keep what was computed for the requests' stems.
    """

    continues = True

    def __init__(
        self,
        path: Path,
        *,
        threads: int | None = None,
        context: int | None = None,
        shelf: Path | None = None,
    ) -> None:
        if threads is not None and not 1 <= threads <= MOST_THREADS:
            raise ModelError(f"threads must be from 1 to {MOST_THREADS}, not {threads}")
        if context is not None and not 2 <= context <= LARGEST_CONTEXT:
            raise ModelError(f"context must be from 2 to {LARGEST_CONTEXT:,}, not {context}")
        self.threads = threads or usable_cpus()
        free_bytes = free_memory()
        model = Model(path)
        try:
            self.limits = choose_limits(model.footprint(), free_bytes, context)
            self._engine = Engine(model, self.limits, self.threads, shelf)
        except BaseException:
            model.close()
            raise
        weakref.finalize(self, self._engine.stop)
        debug("model loaded", path=str(path), threads=self.threads, limits=self.limits)

    async def generate(self, request: Request) -> Reply:
        call = Call(request, asyncio.get_running_loop().create_future())
        self._engine.submit(call)
        outcome = await call.outcome
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    def close(self) -> None:
        self._engine.close()
