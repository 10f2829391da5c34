import math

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
    sampler = Sampler(settings)
    draws = [sampler.draw(LOGITS) for _ in range(4000)]
    assert set(draws) == {token for token, weight in zip(TOKENS, odds, strict=True) if weight}
    shares = [draws.count(token) / len(draws) for token in TOKENS]
    assert shares == pytest.approx(np.array(odds) / sum(odds), abs=0.025)


@pytest.mark.parametrize(
    ("name", "value"), [("temperature", math.nan), ("top_p", 1.5), ("top_k", -1)]
)
def test_an_absurd_setting_is_named(name, value):
    with pytest.raises(RequestError, match=name):
        Sampler(Settings(**{name: value}))
