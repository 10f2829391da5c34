import random

import pytest

from chainflow import Reply
from support.evaluating import Parrot, one, pipeline, variants

CAPS = [1, 2, 3, 4, 5, 6]
VOTE = "output: number, samples: 3"


class BySample(Parrot):
    """A reply depends only on its address, so runs with different caps can be compared."""

    async def generate(self, request):
        self.requests.append(request)
        address = request.address
        chance = random.Random(f"{address.row} {address.attempt} {address.sample}")
        return Reply(chance.choice(["1", "1", "2", "3", "9", "none"]), output_tokens=1)


SHAPES = {
    "plain": pipeline(VOTE),
    "filtered": pipeline(f"{VOTE}, checks: [oracle: {{assert: a < 9}}]"),
    "flagged": pipeline(f"{VOTE}, checks: [agreement: 0.6], on_fail: flag"),
    "withheld": pipeline(f"{VOTE}, checks: [agreement: 0.6]"),
    "retried": pipeline(f"{VOTE}, checks: [agreement: 0.6], retry: 1, on_fail: flag"),
    "fallback": pipeline(f"{VOTE}, on_fail: {{use: 1}}"),
    "broken": pipeline(f"{VOTE}, checks: [oracle: {{assert: 1 / (9 - a) > 0}}]"),
    "limited": pipeline(VOTE, "limits: {calls: 4}"),
    "computed": pipeline(VOTE, "outputs: {b: a - 1}"),
    "followed": pipeline(VOTE) + "  b: {value: a - 2}",
    "judged later": pipeline(VOTE) + "  b: {value: a, checks: [regex: '2']}\noutputs: [a]",
}


@pytest.mark.parametrize("source", SHAPES.values(), ids=SHAPES)
def test_each_point_of_the_curve_is_what_a_run_with_that_cap_scores(source):
    pairs = [(1, 0)] * 25
    swept = variants(source, *pairs, vary={"samples": CAPS}, model=BySample())
    for cap, variant in zip(CAPS, swept, strict=True):
        alone = one(source, *pairs, vary={"samples": [cap]}, model=BySample())
        assert variant.verdicts == alone.verdicts
        assert swept[-1].curve[cap] == alone.score


def test_a_sweep_draws_only_the_samples_of_its_largest_vote():
    model = Parrot()
    found = variants(
        pipeline(), (1, [2, 1, 1, 2, 2]), (1, [1]), vary={"samples": [3, 5, 1]}, model=model
    )
    assert len(model.requests) == 10
    assert [variant.score.correct for variant in found] == [2, 1, 1]
    assert [score.correct for score in found[1].curve.values()] == [1, 1, 2, 1, 1]
    assert [variant.tokens_per_row for variant in found] == [3, 5, 1]
    assert [variant.seconds_per_row is None for variant in found] == [True, False, True]
    assert [variant.folder for variant in found] == [None] * 3


def test_steps_after_the_vote_run_anew_only_for_values_that_they_have_not_met():
    seen = []
    source = pipeline(VOTE) + "  b: {python: note, with: {n: a}}"
    functions = {"note": lambda n: seen.append(n) or n * 10}
    found = variants(source, (10, [2, 1, 1]), vary={"samples": [1, 3, 5]}, functions=functions)
    assert [variant.score.correct for variant in found] == [0, 1, 1]
    assert seen == [1, 2]
    assert list(found[-1].curve) == [1, 3, 5]


def test_each_value_of_another_key_has_its_own_curve():
    model = Parrot()
    found = variants(pipeline(), (1, 1), vary={"samples": [1, 4], "seed": [0, 1]}, model=model)
    assert [len(variant.curve) for variant in found] == [0, 0, 4, 4]
    assert len(model.requests) == 8


def test_early_stopping_stays_on_unless_samples_are_swept():
    source = pipeline("output: number, samples: 20")
    as_written = one(source, (1, 1))
    stopping = one(source, (1, 1), vary={"samples": [20], "samples.stop": ["confident"]})
    assert as_written.tokens_per_row == stopping.tokens_per_row < 20
    assert not as_written.curve
