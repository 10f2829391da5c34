"""A pipeline's `limits`. What a nested pipeline spends also counts against its callers."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from chainflow.spec.models import Limits


class LimitError(Exception):
    """Unwinds to the frame that owns `budget`, past every retry and `on_fail` on the way."""

    def __init__(self, budget: "Budget", step: str, message: str) -> None:
        super().__init__(message)
        self.budget = budget
        self.step = step


class Budget:
    def __init__(self, limits: Limits, parent: "Budget | None") -> None:
        self.limits = limits
        self.timer: asyncio.Timeout | None = None
        self._chain: tuple[Budget, ...] = (self, *parent._chain) if parent else (self,)
        self._calls = self._tokens = self._pieces = self._pauses = 0
        self._seconds_left = 0.0

    def start_call(self, step: str, max_tokens: int) -> int:
        """Count a call. Gives `max_tokens`, or just enough fewer to find a limit passed."""
        for budget in self._chain:
            budget._calls += 1
            calls, tokens = budget.limits.calls, budget.limits.tokens
            if calls is not None and budget._calls > calls:
                raise LimitError(budget, step, f"the limit of {calls} model calls is used up")
            if tokens is not None:
                max_tokens = min(max_tokens, max(tokens - budget._tokens, 0) + 1)
        return max_tokens

    def spend(self, step: str, tokens: int) -> None:
        for budget in self._chain:
            budget._tokens += tokens
        for budget in reversed(self._chain):
            if (limit := budget.limits.tokens) is not None and budget._is_over(limit):
                raise LimitError(budget, step, f"the limit of {limit} generated tokens is used up")

    @property
    def counts_tokens(self) -> bool:
        return any(budget.limits.tokens is not None for budget in self._chain)

    def count_piece(self) -> bool:
        """Count a streamed piece, which took at least a token. True once a limit is passed.

        Each of many replies may be allowed all the tokens that are left, so only this stops them.
        """
        for budget in self._chain:
            budget._pieces += 1
        return any(b.limits.tokens is not None and b._is_over(b.limits.tokens) for b in self._chain)

    def _is_over(self, limit: int) -> bool:
        return max(self._tokens, self._pieces) > limit

    def is_out_of_time(self) -> bool:
        deadline = self.timer.when() if self.timer else None
        return deadline is not None and asyncio.get_running_loop().time() > deadline

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the clocks, so that the first rows do not pay for loading a model."""
        timed = [budget for budget in self._chain if budget.timer]
        for budget in timed:
            budget._count_pause(+1)
        try:
            yield
        finally:
            for budget in timed:
                budget._count_pause(-1)

    def _count_pause(self, change: int) -> None:
        self._pauses += change
        if self.timer is None or self.timer.expired():
            return
        now, deadline = asyncio.get_running_loop().time(), self.timer.when()
        if deadline is not None:
            self._seconds_left = deadline - now
        self.timer.reschedule(None if self._pauses else now + self._seconds_left)
