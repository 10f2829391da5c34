from chainflow.evaluation import tables
from chainflow.evaluation.statistics import Score
from support.evaluating import one, pipeline

SMALL = "output: number, checks: [oracle: {assert: a < 10}]"


def counts(worth):
    return worth.wrong_caught, worth.right_rejected, worth.unknown_rejected, worth.wrong_missed


def test_a_check_is_credited_with_what_it_caught_and_charged_with_what_it_cost():
    pairs = (1, 1), (1, 2), (1, [50, 1]), (50, [50, 2]), (1, [50, 60])
    (worth,) = one(pipeline(f"{SMALL}, retry: 1"), *pairs).checks
    assert (worth.judged, counts(worth)) == (8, (3, 1, 0, 2))
    assert (worth.retried, worth.retries_helped, worth.retries_hurt) == (Score(1, 3), 1, 1)
    assert (worth.retry_tokens, worth.passed) == (3, Score(2, 4))


def test_on_a_vote_a_filter_judges_each_sample_and_agreement_judges_the_winner():
    settings = (
        "output: number, samples: {max: 3, stop: never}, on_fail: flag, "
        "checks: [oracle: {assert: a < 10}, agreement: 0.6]"
    )
    pairs = (1, [1, 1, 50]), (1, [2, 50, 50]), (1, [1, 2, 3]), (1, [50])
    oracle, agreement = one(pipeline(settings), *pairs).checks
    assert (oracle.judged, counts(oracle), oracle.passed) == (12, (6, 0, 0, 3), Score(2, 3))
    assert (agreement.judged, counts(agreement), agreement.passed) == (3, (1, 1, 0, 0), Score(1, 1))


def test_a_vote_with_no_survivor_credits_the_retry_to_the_check_that_emptied_it():
    found = one(pipeline(f"{SMALL}, samples: 2, retry: 1"), (1, ["none", 50, 1, 1]))
    assert found.checks[0].retries_helped == 1


def test_a_draft_that_never_became_an_answer_is_not_called_right_or_wrong():
    found = one(pipeline(f"{SMALL}, retry: 1") + "  b: {value: a * 2}", (2, [50, 1]), (2, 3))
    assert (counts(found.checks[0]), found.checks[0].retries_helped) == ((0, 0, 1, 1), 0)
    assert "1 ended right" in " ".join(tables.check_remarks(found))


def test_a_flagged_draft_is_judged_by_the_answer_that_it_led_to():
    source = pipeline(f"{SMALL}, on_fail: flag") + "  b: {value: a * 2}"
    assert counts(one(source, (100, 50), (2, 50), (2, 60)).checks[0]) == (2, 1, 0, 0)


def test_a_check_beside_the_scored_path_gets_no_credit():
    source = pipeline(f"{SMALL}, on_fail: flag") + "  gold: {value: 1}"
    assert counts(one(source, (2, 50), (2, 1)).checks[0]) == (0, 0, 1, 0)


def test_checks_of_a_nested_pipeline_are_listed_by_their_path(write):
    write("inner.yaml", pipeline(SMALL))
    source = "inputs: {says: json}\nsteps: {b: {pipeline: inner.yaml, with: {says: says}}}"
    (worth,) = one(source + "\noutputs: {c: b.a}", (1, 1), (1, 50)).checks
    assert (worth.step, counts(worth), worth.passed) == ("b.a", (0, 0, 1, 0), Score(1, 1))
