"""The fixed starts of prompts: each gets room in the cache, and a long one a place on the shelf."""

from collections.abc import Callable

from chainflow.backends.llama.cache import Tokens
from chainflow.backends.llama.native import Context
from chainflow.backends.llama.scheduler import Job, Scheduler
from chainflow.backends.llama.shelf import MOST_BYTES, Shelf

WORTH_SHELVING = 128
"""Fewer tokens are computed again quickly enough."""


class Stems:
    """`grow_by` makes the context large enough for that many more cells."""

    def __init__(
        self,
        context: Context,
        scheduler: Scheduler,
        grow_by: Callable[[int], None],
        shelf: Shelf | None,
    ) -> None:
        self._context, self._scheduler, self._grow_by = context, scheduler, grow_by
        self._shelf = shelf if context.rewinds else None
        self._met: set[int] = set()
        self._to_shelve: dict[Job, Tokens] = {}

    def arrived(self, job: Job, stem: Tokens) -> None:
        if (key := hash(stem.tobytes())) in self._met:
            return
        self._met.add(key)
        self._scheduler.widen(len(stem))
        if self._shelf and len(stem) >= WORTH_SHELVING:
            state = self._shelf.take(stem)
            if state is None or not self._restore(stem, state):
                self._to_shelve[job] = stem

    def left(self, job: Job) -> None:
        """By now the job has computed its stem, unless it was cancelled early."""
        stem, cache = self._to_shelve.pop(job, None), self._scheduler.cache
        if self._shelf and stem and (match := cache.match(stem)).reusable == len(stem):
            slot = cache.reuse(match)
            if state := self._context.export(slot.sequence, MOST_BYTES):
                self._shelf.put(stem, state)
            cache.release(slot)

    def _restore(self, stem: Tokens, state: bytes) -> bool:
        """False if llama.cpp refuses the state."""
        cache = self._scheduler.cache
        is_needed = cache.match(stem).reusable < len(stem) / 2
        if not (is_needed and cache.shrink_to(self._scheduler.capacity - len(stem))):
            return True
        self._grow_by(len(stem))
        return cache.adopt(stem, lambda sequence: self._context.restore(sequence, state))
