"""What to do about an attempt, as pure functions."""

from collections.abc import Iterable
from typing import NamedTuple

from chainflow.events import Action, RowStatus
from chainflow.runtime.outcome import Problem
from chainflow.spec.models import Fallback, OnFail

_STRICTEST_FIRST: tuple[Action, ...] = ("error", "stop", "retry", "use", "flag")
_WORST_FIRST: tuple[RowStatus, ...] = ("error", "failed", "flagged")


class Decision(NamedTuple):
    action: Action
    fallback: Fallback | None = None


ACCEPT = Decision("accept")


def decide(problems: Iterable[Problem], *, can_retry: bool, on_fail: OnFail) -> Decision:
    """Each problem has its say, and the strictest wins."""
    decisions = (_about(problem, can_retry, on_fail) for problem in problems)
    return min(decisions, key=lambda d: _STRICTEST_FIRST.index(d.action), default=ACCEPT)


def _about(problem: Problem, can_retry: bool, on_fail: OnFail) -> Decision:
    if problem.broke:
        return Decision("error")
    if problem.on_fail is None and can_retry:
        return Decision("retry")
    policy = problem.on_fail or on_fail
    return Decision("use", policy) if isinstance(policy, Fallback) else Decision(policy)


def worst(statuses: Iterable[str]) -> RowStatus:
    """The status of a whole, from those of its parts. A skip spoils nothing."""
    present = set(statuses)
    return next((status for status in _WORST_FIRST if status in present), "ok")
