"""Draws a token from a row of logits: temperature first, then top-k, then top-p."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chainflow.errors import RequestError
from chainflow.model import Settings

Floats = NDArray[np.float32]

COLDEST, HOTTEST = 1e-6, 1e6
"""Past these, a temperature is greedy or uniform to the precision of the logits."""
BLOCK = 256


class Stretch(NamedTuple):
    """The spins that give a token."""

    token: int
    low: float = 0.0
    high: float = 1.0


class Sampler:
    """One request's way of turning logits into odds."""

    def __init__(self, settings: Settings) -> None:
        if not settings.temperature >= 0:
            raise RequestError(f"temperature must be 0 or more, not {settings.temperature}")
        if not 0 <= settings.top_p <= 1:
            raise RequestError(f"top_p must be from 0 to 1, not {settings.top_p}")
        if settings.top_k < 0:
            raise RequestError(f"top_k must be 0 or more, not {settings.top_k}")
        self._settings = settings
        self._greedy = settings.temperature < COLDEST
        self.truncates = not self._greedy and (settings.top_k > 0 or settings.top_p < 1)

    def draw(self, logits: Floats, spin: float) -> Stretch:
        """The token on which a spin from 0 to 1 falls."""
        best = int(logits.argmax())  # a NaN, if there is one
        if not math.isfinite(logits[best]):
            raise RequestError(
                f"the model scored its best token {logits[best]}: its file may be damaged"
            )
        if self._greedy:
            return Stretch(best)
        weights = logits - logits[best]
        weights *= 1 / min(self._settings.temperature, HOTTEST)
        np.exp(weights, out=weights)
        if self.truncates:
            weights *= weights >= self._least_kept(weights)
        return _pick(weights, spin)

    def _least_kept(self, weights: Floats) -> float:
        """The weight of the last token within top-k and top-p. Any that tie with it stay too."""
        top_k, top_p = self._settings.top_k, self._settings.top_p
        if 0 < top_k < len(weights):
            candidates = np.partition(weights, -top_k)[-top_k:]
            total = candidates.sum()
        else:
            # The tokens under this floor hold less than 1 - top_p between them: no need to sort.
            total = weights.sum()
            candidates = weights.compress(weights >= min(1, (1 - top_p) * total / len(weights)))
        ranked = np.sort(candidates)[::-1]
        return float(ranked[ranked[:-1].cumsum(dtype=np.float64).searchsorted(top_p * total)])


def _pick(weights: Floats, spin: float) -> Stretch:
    """Choose a block, then a token in it: a running sum over a whole vocabulary is slow."""
    sums = np.add.reduceat(weights, np.arange(0, len(weights), BLOCK))
    block, low, high = _divide(sums, 0.0, 1.0, spin)
    start = block * BLOCK
    offset, low, high = _divide(weights[start : start + BLOCK], low, high, spin)
    return Stretch(start + offset, low, high)


def _divide(weights: Floats, low: float, high: float, spin: float) -> tuple[int, float, float]:
    """Share out a range by weight. Gives the index and the ends of the part that holds the spin."""
    running = weights.cumsum(dtype=np.float64)
    ends = high - (high - low) * (1 - running / running[-1])  # so the last is exactly `high`
    ends[running == 0] = low
    index = int(ends.searchsorted(spin, side="right"))
    return index, float(ends[index - 1]) if index else low, float(ends[index])
