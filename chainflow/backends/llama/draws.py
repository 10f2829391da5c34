"""What earlier draws showed of the model's odds, so that a later one may need no forward pass.

A draw is a spin, uniform from 0 to 1, and each token owns a stretch of that range. A spin that
falls in a stretch seen before at the same place gives that token, exactly as the logits would.
"""

from collections import OrderedDict
from collections.abc import Hashable
from typing import NamedTuple

MOST_PLACES = 16_384


class Stretch(NamedTuple):
    """The spins that give a token."""

    token: int
    low: float = 0.0
    high: float = 1.0


class Draws:
    """A place stands for all that decides the odds. The oldest places are forgotten."""

    def __init__(self) -> None:
        self._seen: OrderedDict[Hashable, list[Stretch]] = OrderedDict()

    def recall(self, place: Hashable, spin: float) -> int | None:
        for token, low, high in self._seen.get(place, ()):
            if low <= spin < high:
                return token
        return None

    def keep(self, place: Hashable, stretch: Stretch) -> None:
        self._seen.setdefault(place, []).append(stretch)
        if len(self._seen) > MOST_PLACES:
            self._seen.popitem(last=False)
