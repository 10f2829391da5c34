"""The one thread that owns a model. Every call that it accepts is answered, or was abandoned."""

import asyncio
import atexit
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakSet

import numpy as np

from chainflow.backends.llama.cache import Match, Tokens
from chainflow.backends.llama.draws import Draws
from chainflow.backends.llama.generation import Generation
from chainflow.backends.llama.grammar import Grammars
from chainflow.backends.llama.native import Context, Model
from chainflow.backends.llama.prompts import Tokenizer
from chainflow.backends.llama.resources import CELL_STEP, Limits
from chainflow.backends.llama.sampling import Floats
from chainflow.backends.llama.scheduler import Job, Scheduler
from chainflow.backends.llama.shelf import WORTH_KEEPING, Shelf
from chainflow.errors import ModelError
from chainflow.log import debug
from chainflow.model import Reply, Request


@dataclass(eq=False, slots=True)
class Call:
    """A request, and the future on the caller's event loop that awaits its outcome."""

    request: Request
    outcome: "asyncio.Future[Reply | BaseException]"
    arrived: float = field(default_factory=time.perf_counter)
    queued_seconds: float | None = None

    @property
    def abandoned(self) -> bool:
        return self.outcome.cancelled() or self.outcome.get_loop().is_closed()

    def answer(self, outcome: Reply | BaseException) -> None:
        def deliver() -> None:
            if not self.outcome.done():
                self.outcome.set_result(outcome)

        with suppress(RuntimeError):  # the loop has closed, so nobody is waiting
            self.outcome.get_loop().call_soon_threadsafe(deliver)


class Engine:
    """It takes over the model, and frees it when it stops."""

    def __init__(self, model: Model, limits: Limits, threads: int, shelf: Shelf | None) -> None:
        self._model, self._limits = model, limits
        self._tokenizer = Tokenizer(model.vocabulary, model.chat_template, limits.context)
        self._grammars = Grammars(self._tokenizer)
        self._draws = Draws()
        self._context = Context(model, limits, threads)
        self._scheduler = Scheduler(self._context, limits)
        self._running: dict[Job, tuple[Call, Generation]] = {}
        self._shelf = shelf if self._context.rewinds else None
        self._stems: set[bytes] = set()
        """Those that the shelf was asked for."""
        self._to_shelve: dict[Job, Tokens] = {}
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
            if self._shelf:
                self._unshelve(self._shelf, generation.job, self._tokenizer.stem(call.request))

    def _unshelve(self, shelf: Shelf, job: Job, stem: Tokens) -> None:
        """Put a new stem in the cache if the shelf has it, or else shelve it after this job."""
        if len(stem) < WORTH_KEEPING or stem.tobytes() in self._stems:
            return
        self._stems.add(stem.tobytes())
        cache, state = self._scheduler.cache, shelf.take(stem)
        if state is None:
            self._to_shelve[job] = stem
        elif cache.match(stem).reusable < len(stem) / 2 and self._scheduler.make_room(len(stem)):
            self._grow_by(len(stem))
            slot = cache.reuse(Match())
            if self._context.restore(slot.sequence, state):
                cache.extend(slot, stem)
            cache.release(slot)

    def _shelve(self, shelf: Shelf, stem: Tokens) -> None:
        cache = self._scheduler.cache
        if (match := cache.match(stem)).reusable == len(stem):
            slot = cache.reuse(match)
            shelf.put(stem, self._context.export(slot.sequence))
            cache.release(slot)

    def _step(self) -> None:
        for job in list(self._running):
            self._advance(job, None)
        runs = self._scheduler.plan()
        if not runs:
            return
        now = time.perf_counter()
        for job, (call, _) in self._running.items():
            if call.queued_seconds is None and job.reused is not None:
                call.queued_seconds = now - call.arrived
        self._grow_by(sum(len(run.tokens) for run in runs))
        rows = self._context.decode(runs)
        self._scheduler.commit(runs)
        for run, logits in zip([run for run in runs if run.jobs], rows, strict=True):
            if suppressed := self._model.vocabulary.suppressed:
                logits[suppressed] = -np.inf
            for job in run.jobs:
                self._advance(job, logits)

    def _grow_by(self, cells: int) -> None:
        needed = self._scheduler.cache.used + cells
        if needed > self._context.cells:
            wanted = max(
                needed, 2 * self._context.cells, CELL_STEP, self._scheduler.expected_cells()
            )
            self._context.grow(min(wanted, self._scheduler.capacity))
            debug("cache grown", cells=self._context.cells)

    def _advance(self, job: Job, logits: Floats | None) -> None:
        """Take a job one token on with its logits, or without them as far as earlier draws go."""
        call, generation = self._running[job]
        if call.abandoned:
            self._retire(job)
            return
        try:
            if logits is not None:
                generation.advance(logits)
            elif generation.catch_up():
                self._scheduler.requeue(job)
        except BaseException as error:  # whatever `on_text` raises belongs to its caller
            self._retire(job)
            call.answer(error)
            return
        if generation.finish:
            reply = generation.reply(call.queued_seconds or 0.0)
            self._retire(job)  # first, so that a caller who has its answer holds nothing
            call.answer(reply)

    def _retire(self, job: Job) -> None:
        self._scheduler.remove(job)
        del self._running[job]
        if self._shelf and job in self._to_shelve:
            self._shelve(self._shelf, self._to_shelve.pop(job))


_ENGINES: WeakSet[Engine] = WeakSet()


@atexit.register
def _close_engines() -> None:
    """The process must not unload llama.cpp in the middle of a forward pass."""
    for engine in list(_ENGINES):
        engine.close()
