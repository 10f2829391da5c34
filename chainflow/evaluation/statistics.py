"""Intervals and paired tests that hold for small samples and for scores near 0 or 1. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, fsum, lgamma, log, sqrt
from statistics import NormalDist
from typing import Any

ALPHA = 0.05
_Z = NormalDist().inv_cdf(1 - ALPHA / 2)


@dataclass(slots=True)
class Score:
    """How many rows were right, of how many."""

    correct: int = 0
    rows: int = 0

    def add(self, correct: bool) -> None:
        self.correct += correct
        self.rows += 1

    @property
    def accuracy(self) -> float:
        return self.correct / self.rows if self.rows else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% score interval."""
        if not self.rows:
            return 0.0, 1.0
        wrong = self.rows - self.correct
        middle = (self.correct + _Z**2 / 2) / (self.rows + _Z**2)
        reach = _Z * sqrt(self.correct * wrong / self.rows + _Z**2 / 4) / (self.rows + _Z**2)
        return middle - reach if self.correct else 0.0, middle + reach if wrong else 1.0

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "correct": self.correct,
            "accuracy": self.accuracy if self.rows else None,
            "interval": list(self.interval),
        }


def paired_p_value(wins: int, losses: int) -> float:
    """McNemar's exact test, two-sided: how often fair coins would split at least this unevenly.

    Rows that both sides got right, or both wrong, say nothing about which is better.
    """
    if abs(wins - losses) <= 1:
        return 1.0
    total = wins + losses
    shared = lgamma(total + 1) - total * log(2)
    tail = range(min(wins, losses) + 1)
    return 2 * fsum(exp(shared - lgamma(k + 1) - lgamma(total - k + 1)) for k in tail)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjustment, so that trying many variants does not make one look better by luck."""
    adjusted, floor = list(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = adjusted[index] = max(floor, min(1.0, p_values[index] * (len(p_values) - rank)))
    return adjusted
