import math
from random import Random

import numpy as np
import pytest

from chainflow.backends.llama.sampling import Sampler
from chainflow.errors import RequestError
from chainflow.model import Settings

TOKENS = [999, 0, 256, 255]
LOGITS = np.full(1000, -np.inf, np.float32)
LOGITS[TOKENS] = np.log([0.4, 0.3, 0.2, 0.1])


@pytest.mark.parametrize(
    ("settings", "odds"),
    [
        (Settings(), [1, 0, 0, 0]),
        (Settings(1e-300), [1, 0, 0, 0]),
        (Settings(1), [4, 3, 2, 1]),
        (Settings(0.5), [16, 9, 4, 1]),
        (Settings(math.inf), [1, 1, 1, 1]),
        (Settings(1, top_k=2), [4, 3, 0, 0]),
        (Settings(1, top_k=500), [4, 3, 2, 1]),
        (Settings(1, top_k=10**30), [4, 3, 2, 1]),
        (Settings(1, top_p=0.75), [4, 3, 2, 0]),
        (Settings(1, top_p=0.75, top_k=3), [4, 3, 0, 0]),
        (Settings(1, top_p=0), [1, 0, 0, 0]),
    ],
)
def test_tokens_are_drawn_with_the_right_odds(settings, odds):
    sampler, random = Sampler(settings), Random(0)
    draws = [sampler.draw(LOGITS, random.random()).token for _ in range(4000)]
    assert set(draws) == {token for token, weight in zip(TOKENS, odds, strict=True) if weight}
    shares = [draws.count(token) / len(draws) for token in TOKENS]
    assert shares == pytest.approx(np.array(odds) / sum(odds), abs=0.025)


def test_a_stretch_is_as_long_as_its_token_is_likely_and_all_its_spins_give_that_token():
    logits = np.random.default_rng(0).normal(0, 4, 3000).astype(np.float32)
    logits[:300] = logits[-300:] = -np.inf
    odds = np.exp(logits) / np.exp(logits).sum()
    sampler = Sampler(Settings(1))
    for spin in [*np.linspace(0, 1, 500, endpoint=False), math.nextafter(1, 0)]:
        token, low, high = stretch = sampler.draw(logits, spin)
        assert low <= spin < high
        assert odds[token] > 0
        assert high - low == pytest.approx(odds[token], rel=1e-4)
        assert sampler.draw(logits, low) == sampler.draw(logits, math.nextafter(high, 0)) == stretch


@pytest.mark.parametrize(
    ("name", "value"), [("temperature", math.nan), ("top_p", 1.5), ("top_k", -1)]
)
def test_an_absurd_setting_is_named(name, value):
    with pytest.raises(RequestError, match=name):
        Sampler(Settings(**{name: value}))
