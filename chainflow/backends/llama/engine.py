"""The one thread that owns a model. Every call that it accepts is answered, or was abandoned."""

import atexit
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakSet

import numpy as np

from chainflow.backends.llama.calls import Call, guesses
from chainflow.backends.llama.draws import Draws
from chainflow.backends.llama.generation import Generation
from chainflow.backends.llama.grammar import Grammars
from chainflow.backends.llama.native import Context, Model
from chainflow.backends.llama.prompts import Tokenizer
from chainflow.backends.llama.resources import Limits
from chainflow.backends.llama.scheduler import Job, Scheduler
from chainflow.backends.llama.shelf import Shelf
from chainflow.backends.llama.stems import Stems
from chainflow.errors import ModelError
from chainflow.log import debug
from chainflow.model import Reply


class Engine:
    """It takes over the model, and frees it when it stops."""

    def __init__(self, model: Model, limits: Limits, threads: int, shelf: Path | None) -> None:
        self._model, self._limits = model, limits
        self._tokenizer = Tokenizer(model.vocabulary, model.chat_template, limits.context)
        self._grammars = Grammars(self._tokenizer)
        self._draws = Draws()
        self._context = Context(model, limits, threads)
        self._scheduler = Scheduler(self._context, limits)
        self._running: dict[Job, tuple[Call, Generation]] = {}
        identity = f"{model.stamp} {self._context.cells}"  # see `Model.first_cells`
        kept = Shelf(shelf, identity) if shelf else None
        self._stems = Stems(self._context, self._scheduler, self._grow_by, kept)
        self._changed = threading.Condition()
        self._inbox: list[Call] = []
        self._stopped_because = ""
        self._thread = threading.Thread(target=self._serve, name="chainflow-llama", daemon=True)
        self._thread.start()
        _ENGINES.add(self)

    def submit(self, call: Call) -> None:
        with self._changed:
            if self._stopped_because:
                raise ModelError(self._stopped_because)
            if not self._thread.is_alive():
                raise ModelError("a model cannot be used after a fork: load it in this process")
            self._inbox.append(call)
            self._changed.notify()

    def close(self) -> None:
        """Stop, and wait until the model is freed."""
        self.stop()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def stop(self, reason: str = "the model has been closed") -> None:
        """Fail every call for this reason, after the current forward pass."""
        with self._changed:
            self._stopped_because = self._stopped_because or reason
            self._changed.notify()

    def _serve(self) -> None:
        cause = None
        try:
            with np.errstate(all="ignore"):  # unlikely tokens underflow, as they should
                while self._take_calls():
                    self._step()
        except BaseException as error:
            cause = error
            known = isinstance(error, ModelError)
            self.stop(str(error) if known else f"the model's engine broke: {error!r}")
        for call in [*self._inbox, *(call for call, _ in self._running.values())]:
            failure = ModelError(self._stopped_because)
            failure.__cause__ = cause
            call.answer(failure)
        self._context.close()
        self._model.close()

    def _take_calls(self) -> bool:
        """Wait for work, and start what has arrived. False once it is time to stop."""
        with self._changed:
            self._changed.wait_for(lambda: self._inbox or self._running or self._stopped_because)
        while self._inbox and not self._stopped_because:
            if not self._inbox[0].abandoned:
                self._start(self._inbox[0])
            del self._inbox[0]
        return not self._stopped_because

    def _start(self, call: Call) -> None:
        try:
            generation = Generation(
                call.request, self._tokenizer, self._grammars, self._draws, self._limits.context
            )
        except BaseException as error:  # a panic in llguidance is not an Exception
            call.answer(error)
            return
        if generation.finish:
            call.answer(generation.reply(queued_seconds=0.0))
        else:
            self._running[generation.job] = call, generation
            self._scheduler.submit(generation.job, call.request.since)
            self._stems.arrived(generation.job, self._tokenizer.stem(call.request))

    def _step(self) -> None:
        for guess in guesses([call for call, _ in self._running.values()]):
            self._start(guess)
        for job in list(self._running):
            self._catch_up(job)
        runs = self._scheduler.plan()
        if not runs:
            return
        for job, (call, _) in self._running.items():
            if job.reused is not None:
                call.end_wait()
        size = sum(len(run.tokens) for run in runs)
        self._grow_by(size)
        rows = self._context.decode(runs, self._context.cells - self._scheduler.cache.used - size)
        self._scheduler.commit(runs)
        for run, logits in zip([run for run in runs if run.jobs], rows, strict=True):
            if suppressed := self._model.vocabulary.suppressed:
                logits[suppressed] = -np.inf
            for job in [job for job in run.jobs if not self._running[job][0].abandoned]:
                with self._turn(job) as generation:
                    generation.advance(logits)

    def _grow_by(self, cells: int) -> None:
        needed = self._scheduler.cache.used + cells
        if needed > self._context.cells:
            wanted = max(needed, 2 * self._context.cells, self._scheduler.expected_cells())
            self._context.grow(min(self._limits.cells_for(wanted), self._scheduler.capacity))
            debug("cache grown", cells=self._context.cells)

    def _catch_up(self, job: Job) -> None:
        if self._running[job][0].abandoned:
            self._retire(job)
            return
        with self._turn(job) as generation:
            if generation.catch_up():
                self._scheduler.reseat(job)

    @contextmanager
    def _turn(self, job: Job) -> Iterator[Generation]:
        """Around work on a reply: its call is answered if the reply ends or breaks."""
        call, generation = self._running[job]
        try:
            yield generation
        except BaseException as error:  # whatever `on_text` raises belongs to its caller
            self._retire(job, error)
        else:
            if generation.finish:
                self._retire(job, generation.reply(call.end_wait()))

    def _retire(self, job: Job, outcome: Reply | BaseException | None = None) -> None:
        self._scheduler.remove(job)  # first, so that a caller who has its answer holds nothing
        call, _ = self._running.pop(job)
        if outcome is not None:
            call.answer(outcome)
        self._stems.left(job)


_ENGINES: WeakSet[Engine] = WeakSet()


@atexit.register
def _close_engines() -> None:
    """The process must not unload llama.cpp in the middle of a forward pass."""
    for engine in list(_ENGINES):
        engine.close()
