"""Counting a vote, and knowing when more samples cannot be worth drawing. Pure."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from math import ceil, exp, lgamma
from typing import Any

from chainflow.check import Vote
from chainflow.spec.models import Samples
from chainflow.values.compare import answer_key

CONFIDENCE = 0.97
LOOK_AHEAD = 12


class Ballot:
    """Takes samples in index order. In order of finishing, short answers would win early stops."""

    def __init__(self, samples: Samples, judges: Sequence[Callable[[Vote], bool]] = ()) -> None:
        """`judges` must all agree before the vote may stop early."""
        self._samples = samples
        self._judges = judges
        self._tally: dict[Hashable, tuple[Any, int]] = {}
        self.vote = Vote((), 0, samples.max)

    def add(self, value: Any) -> None:
        key = answer_key(value)
        first_spelling, votes = self._tally.get(key, (value, 0))
        self._tally[key] = (first_spelling, votes + 1)
        self.abstain()

    def abstain(self) -> None:
        """Count a sample that casts no vote."""
        tally = sorted(self._tally.values(), key=lambda entry: -entry[1])
        self.vote = Vote(tuple(tally), self.vote.samples + 1, self.vote.remaining - 1)

    def wanted(self) -> int:
        """How many more samples would settle the vote if the leader won them all. 0: it is over.

        Drawing just these wastes nothing, and they can still be drawn together.
        """
        vote = self.vote
        if self._samples.stop == "never":
            return vote.remaining
        leader, others = vote.tally[0][0] if vote.tally else None, vote.tally[1:2]

        def settles(more: int) -> bool:
            tally = ((leader, vote.lead + more), *others)
            return self._is_settled(Vote(tally, vote.samples + more, vote.remaining - more))

        return 0 if settles(0) else bisect_left(range(vote.remaining), True, key=settles)

    def likely_after(self, wanted: int) -> range:
        """Once its samples have disagreed, a vote seldom ends with the fewest that could end it."""
        first = self.vote.samples + wanted
        is_contested = self.vote.lead < self.vote.samples
        return range(first, min(first + LOOK_AHEAD, self._samples.max) if is_contested else first)

    def _is_settled(self, vote: Vote) -> bool:
        has_winner = vote.lead > vote.runner_up + vote.remaining or (
            self._samples.stop == "confident"
            and vote.lead > vote.runner_up
            and chance_to_win(vote.lead, vote.runner_up, _contested(vote)) >= CONFIDENCE
        )
        return has_winner and all(judge(vote) for judge in self._judges)


def _contested(vote: Vote) -> int:
    """How many of the remaining samples are likely to go to one of the first two answers."""
    return ceil(vote.remaining * (vote.lead + vote.runner_up + 1) / (vote.samples + 1))


@lru_cache(maxsize=65536)
def chance_to_win(lead: int, runner_up: int, remaining: int) -> float:
    """How likely the leader is to be ahead at the cap, a tie counting half.

    The remaining samples are taken to split between the first two at an unknown rate, which
    makes the leader's gain beta-binomial. The prior is Jeffreys', which expects a model to lean
    clearly one way more often than to be evenly torn.
    """
    a, b = lead + 0.5, runner_up + 0.5
    chance = 0.0
    for won in range(remaining + 1):
        lost = remaining - won
        if (margin := lead + won - runner_up - lost) >= 0:
            ways = lgamma(remaining + 1) - lgamma(won + 1) - lgamma(lost + 1)
            likelihood = exp(ways + _log_beta(a + won, b + lost) - _log_beta(a, b))
            chance += likelihood if margin else likelihood / 2
    return chance


def _log_beta(a: float, b: float) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)
