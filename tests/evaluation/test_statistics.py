from itertools import islice
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chainflow.evaluation import arithmetic_problems
from chainflow.evaluation.plots import Axis
from chainflow.evaluation.statistics import Score, holm, paired_p_value


@given(st.integers(0, 500), st.integers(0, 500))
def test_each_end_of_an_interval_is_where_the_score_test_just_rejects(right, wrong):
    score = Score(right, right + wrong)
    low, high = score.interval
    assert 0 <= low <= score.accuracy <= high <= 1
    for end in {low, high} - {0, 1}:
        z = abs(score.accuracy - end) / (end * (1 - end) / score.rows) ** 0.5
        assert z == pytest.approx(1.959964)


def test_a_perfect_score_on_few_rows_still_has_a_wide_interval():
    assert Score(10, 10).interval == pytest.approx((0.7225, 1), abs=1e-4)


@given(st.integers(0, 200), st.integers(0, 200))
def test_the_paired_test_is_the_exact_binomial_one(wins, losses):
    total = wins + losses
    as_uneven = (k for k in range(total + 1) if abs(2 * k - total) >= abs(wins - losses))
    exact = sum(comb(total, k) for k in as_uneven) / 2**total
    assert paired_p_value(wins, losses) == pytest.approx(exact)


def test_the_paired_test_copes_with_many_rows():
    assert paired_p_value(50_310, 49_690) == pytest.approx(0.05, abs=0.001)


def test_holm_is_strictest_on_the_smallest_value_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


@given(st.floats(0.01, 1e7))
def test_an_axis_holds_its_values_in_a_few_steps(most):
    axis = Axis.reaching(most)
    assert 0.4 < axis.share(most) <= 1.00001
    assert len(axis.ticks) <= 7


@pytest.mark.parametrize("depth", [1, 2, 5, 100])
def test_generated_problems_have_the_right_answer_and_depth(depth):
    for row in islice(arithmetic_problems(depth), 50):
        expression = row["question"].removeprefix("What is ").removesuffix("?")
        assert eval(expression) == row["gold"] >= 0
        assert expression.count("(") == depth - 1


def test_the_seed_alone_decides_the_generated_problems():
    first, again, other = (list(islice(arithmetic_problems(3, seed), 9)) for seed in (1, 1, 2))
    assert first == again != other
