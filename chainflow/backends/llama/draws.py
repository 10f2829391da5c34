"""Drawing a reply's tokens, with no forward pass where earlier draws already tell the outcome.

A draw is a spin, uniform from 0 to 1, and each token owns a stretch of that range. A spin that
falls in a stretch seen before at the same place gives that token, as the same logits would.
"""

from collections import OrderedDict
from collections.abc import Hashable
from hashlib import blake2b
from math import inf
from random import Random
from typing import NamedTuple

from chainflow.backends.llama.cache import Tokens
from chainflow.backends.llama.grammar import Grammar
from chainflow.backends.llama.sampling import Floats, Sampler, Stretch
from chainflow.model import Request

MOST_PLACES = 16_384


class NeedsLogitsError(Exception):
    """No earlier draw tells what the next token is."""


class Place(NamedTuple):
    """All that decides the odds of a draw, and the run that may reuse it."""

    run: Hashable
    sampling: tuple[float, float, int]
    tokens_digest: bytes
    grammar: Hashable
    banned: tuple[int, ...]


class Draws:
    """The stretches seen at each place. The oldest places are forgotten."""

    def __init__(self) -> None:
        self._seen: OrderedDict[Place, list[Stretch]] = OrderedDict()

    def recall(self, place: Place, spin: float) -> int | None:
        for token, low, high in self._seen.get(place, ()):
            if low <= spin < high:
                return token
        return None

    def keep(self, place: Place, stretch: Stretch) -> None:
        self._seen.setdefault(place, []).append(stretch)
        if len(self._seen) > MOST_PLACES:
            self._seen.popitem(last=False)


class Chance:
    """One reply's luck. A draw gives the same token however often it is made, until `spin`."""

    def __init__(self, request: Request, prompt: Tokens, draws: Draws) -> None:
        settings = request.settings
        self.sampler = Sampler(settings)
        self._draws = Draws() if request.run is None else draws
        self._run = request.run
        self._sampling = settings.temperature, settings.top_p, settings.top_k
        self._tokens = blake2b(prompt, digest_size=16)
        self._random = Random(settings.seed)
        self.spin()

    def spin(self) -> None:
        self._free_spin, self._masked_spin = self._random.random(), self._random.random()

    def follow(self, tokens: Tokens) -> None:
        """Take note of what the reply has gained."""
        self._tokens.update(tokens)

    def draw(
        self, logits: Floats | None, within: Grammar | None = None, banned: tuple[int, ...] = ()
    ) -> int:
        progress = within and within.progress
        place = Place(self._run, self._sampling, self._tokens.digest(), progress, banned)
        spin = self._masked_spin if within else self._free_spin
        if (token := self._draws.recall(place, spin)) is not None:
            return token
        if logits is None:
            raise NeedsLogitsError
        if banned:
            logits = logits.copy()  # other replies may draw from this row
            logits[list(banned)] = -inf
        stretch = self.sampler.draw(within.mask(logits) if within else logits, spin)
        self._draws.keep(place, stretch)
        return stretch.token
