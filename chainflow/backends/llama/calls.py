"""What the engine works on: its callers' requests, and those that they are likely to make next."""

import asyncio
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import inf

from chainflow.model import Reply, Request

FULL_BATCH = 16
"""Up to this many rows, much of a pass's time goes on reading the weights, whatever its width."""


@dataclass(eq=False, slots=True)
class Call:
    """A request, and the future on the caller's event loop that awaits its outcome."""

    request: Request
    outcome: "asyncio.Future[Reply | BaseException]"
    arrived: float = field(default_factory=time.perf_counter)
    queued_seconds: float | None = None
    guessed: set[int] = field(default_factory=set)
    """The `next_seeds` that have had a guess."""

    @property
    def abandoned(self) -> bool:
        return self.outcome.cancelled() or self.outcome.get_loop().is_closed()

    def end_wait(self) -> float:
        """The seconds from its arrival to the first time that this was asked."""
        if self.queued_seconds is None:
            self.queued_seconds = time.perf_counter() - self.arrived
        return self.queued_seconds

    def answer(self, outcome: Reply | BaseException) -> None:
        def deliver() -> None:
            if not self.outcome.done():
                self.outcome.set_result(outcome)

        with suppress(RuntimeError):  # the loop has closed, so nobody is waiting
            self.outcome.get_loop().call_soon_threadsafe(deliver)


class Guess(Call):
    """A sample that nobody has asked for yet. It lasts as long as the call that named its seed.

    Its reply goes nowhere. If it is asked for, the draws that it left make it cost nothing.
    """

    @property
    def abandoned(self) -> bool:
        return self.outcome.done() or self.outcome.get_loop().is_closed()

    def answer(self, outcome: Reply | BaseException) -> None:
        pass


def guesses(running: Collection[Call]) -> Iterator[Guess]:
    """Work for the empty rows of a thin batch."""
    if (room := FULL_BATCH - len(running)) <= 0:
        return
    taken = {(call.request.run, call.request.settings.seed) for call in running}
    for call in running:
        request = call.request
        for seed in () if request.reply_start else request.next_seeds:
            if room and seed not in call.guessed and (request.run, seed) not in taken:
                room -= 1
                call.guessed.add(seed)
                taken.add((request.run, seed))
                settings = replace(request.settings, seed=seed)
                guess = replace(request, settings=settings, next_seeds=(), on_text=None, since=inf)
                yield Guess(guess, call.outcome)
