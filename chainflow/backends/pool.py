"""Which model a step gets, and each model loaded once, when it is first needed."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from chainflow import log, threads
from chainflow.backends.files import DEFAULT_MODEL, fetch
from chainflow.backends.markov import MarkovBackend
from chainflow.backends.script import ScriptBackend
from chainflow.errors import ModelError, suggest
from chainflow.model import Backend, ModelSpec, Progress

Opener = Callable[[str], Backend]
"""Given what follows `SCHEME:` in a model spec. It may block, and may raise ModelError."""


def _is_script(spec: str) -> bool:
    return spec.startswith("script:")


def _open_server(name: str) -> Backend:
    from chainflow.backends.openai import OpenAIBackend, Server  # only now is the client loaded

    return OpenAIBackend(name, Server.from_environment())


def _close(load: Future[Backend]) -> None:
    if not load.exception():
        load.result().close()


class ModelPool:
    def __init__(
        self,
        override: str | Backend | None,
        openers: Mapping[str, Opener],
        progress: Progress | None,
        llama_options: Mapping[str, Any],
    ) -> None:
        self._progress = progress
        self._llama_options = llama_options
        self._openers: dict[str, Opener] = {
            "hf": lambda name: self._open_gguf(f"hf:{name}"),
            "openai": _open_server,
            "script": lambda name: ScriptBackend.from_file(Path(name)),
            "markov": MarkovBackend.from_spec,
            **openers,
        }
        self._lock = threading.Lock()
        self._loads: dict[str, Future[Backend]] = {}
        self._closed = False
        self._lent = override if isinstance(override, Backend) else None
        if isinstance(override, Backend):
            self.override: str | None = f"host:{type(override).__name__}"
            self.replaces_all = override.replaces_every_model
        else:
            self.override = override and str(ModelSpec.parse(override).anchored(Path()))
            self.replaces_all = _is_script(override or "")

    def choose(self, of_step: str | None, of_pipeline: str | None) -> str:
        general = self.override or of_pipeline or DEFAULT_MODEL
        if of_step is None or self.replaces_all:
            return general
        # A scripted pipeline sends nothing anywhere, but its steps may have scripts of their own.
        return general if _is_script(general) and not _is_script(of_step) else of_step

    async def open(self, spec: str) -> Backend:
        if self._lent and spec == self.override:
            return self._lent
        with self._lock:
            if self._closed:
                raise ModelError("the session is closed")
            if spec not in self._loads:
                self._loads[spec] = threads.submit(lambda: self._load(spec))
            load = self._loads[spec]
        if not load.done():  # asyncio.wait leaves the load alone if this one caller is cancelled
            waiter = asyncio.wrap_future(load)
            waiter.add_done_callback(lambda done: done.cancelled() or done.exception())
            await asyncio.wait([waiter])
        return load.result()

    def close(self) -> None:
        """Close the models that the pool opened. A back end that the host lent stays open."""
        with self._lock:
            self._closed = True
            loads, self._loads = self._loads, {}
        for load in loads.values():
            load.add_done_callback(_close)

    def _load(self, spec: str) -> Backend:
        log.debug("loading model", spec=spec)
        parsed = ModelSpec.parse(spec)
        try:
            if not parsed.scheme:
                return self._open_gguf(spec)
            if parsed.scheme not in self._openers:
                hint = suggest(f"{parsed.scheme}:", [f"{scheme}:" for scheme in self._openers])
                raise ModelError(f"unknown kind of model '{parsed.scheme}:' in '{spec}'; {hint}")
            return self._openers[parsed.scheme](parsed.name)
        except Exception as error:
            with self._lock:
                self._loads.pop(spec, None)  # a later run may find the network or the file back
            if isinstance(error, ModelError):
                raise
            raise ModelError(f"cannot load the model '{spec}': {error!r}") from error

    def _open_gguf(self, spec: str) -> Backend:
        path = fetch(spec, self._progress)
        from chainflow.backends.llama import LlamaBackend  # only now is llama.cpp loaded

        return LlamaBackend(path, **self._llama_options)
