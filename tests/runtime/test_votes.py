import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import chainflow
from chainflow.runtime.votes import chance_to_win
from support.rows import failed_checks, run

DETAILS = "outputs: {a: a, votes: steps.a.votes, n: steps.a.samples, share: steps.a.agreement}"


def vote(settings, replies):
    return run(f"steps:\n  a: {{prompt: Go, {settings}}}\n{DETAILS}", a=list(replies))


@pytest.mark.parametrize("output", ["number", "text"])
def test_spellings_of_a_number_are_one_answer_and_look_alikes_are_not(output):
    replies = ["-5", "5", "1.5", "15", "1,440", "$1440.00", "1440"]
    result = vote(f"output: {output}, samples: 7", replies)
    assert list(result.outputs["votes"].values()) == [3, 1, 1, 1, 1]


def test_text_votes_ignore_case_and_spacing_but_keep_identifiers_apart():
    result = vote("samples: 5", ["New  York", "007", "7", "new york.", "Paris"])
    assert result.outputs["votes"] == {"New  York": 2, "007": 1, "7": 1, "Paris": 1}


def test_objects_vote_whole_whatever_their_key_order():
    replies = ['{"a": true, "b": 2}', '{"a": 1, "b": 2}', '{"b": 2.0, "a": 1}']
    assert vote("output: json, samples: 3", replies).outputs["a"] == {"a": 1, "b": 2}


def test_a_tie_keeps_the_earliest_value_and_flags_the_row():
    result = vote("samples: 4, retry: 2", "yxxy")
    assert (result.status, result.outputs["a"], result.usage.calls) == ("flagged", "y", 4)
    assert "tie" in result.failures[0].message


def test_a_tie_never_passes_agreement():
    assert vote("samples: 4, checks: [agreement: 0.1]", "yxxy").status == "failed"


def test_checks_filter_samples_and_agreement_counts_the_rejected():
    replies = ["1+1=3", "1+1=3", "1+1=3", "1+1=2", "no idea"]
    settings = "output: number, reasoning: true, samples: 5, on_fail: flag"
    result = vote(f"{settings}, checks: [calculator, agreement: 0.5]", replies)
    assert result.outputs == {"a": 2, "votes": {"2": 1}, "n": 5, "share": 0.2}
    assert failed_checks(result) == ["agreement"]


def test_a_vote_with_no_survivor_fails_and_says_why():
    result = vote("output: number, samples: 3, checks: [calculator]", ["1+1=3", "hm"])
    assert (result.status, result.outputs["a"]) == ("failed", None)
    assert failed_checks(result) == ["calculator", "output", "vote"]


@pytest.mark.parametrize(("stop", "drawn"), [("confident", 3), ("decided", 21), ("never", 40)])
def test_a_unanimous_vote_stops_by_its_rule_and_draws_no_more(stop, drawn):
    result = vote(f"samples: {{max: 40, stop: {stop}}}", "x")
    assert result.outputs["n"] == result.usage.calls == drawn


def test_a_strong_start_does_not_carry_a_weak_vote_past_agreement():
    result = vote("samples: 40, checks: [agreement: 0.6]", ["x"] * 15 + list(map(str, range(25))))
    assert failed_checks(result) == ["agreement"]


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from("xxxyz"), min_size=2, max_size=14), st.sampled_from([0.5, 0.6, 0.9])
)
def test_stopping_early_never_changes_the_verdict_of_agreement(replies, share):
    def outcome(stop):
        result = vote(
            f"samples: {{max: {len(replies)}, stop: {stop}}}, checks: [agreement: {share}]", replies
        )
        return result.status, result.outputs["a"]

    assert outcome("confident") == outcome("decided") == outcome("never")


def test_the_chance_to_win_is_that_of_an_urn():
    # From 1-0 the urn holds 1.5 and 0.5. Only two losses in a row, 1/4 * 1/2, lose the lead.
    assert chance_to_win(1, 0, 2) == pytest.approx(7 / 8)
    assert chance_to_win(3, 3, 10) == pytest.approx(0.5)


class ShortAnswersFirst(chainflow.Backend):
    async def generate(self, request):
        is_long = request.address.sample < 3
        await asyncio.sleep(0.02 * is_long)
        return chainflow.Reply("long" if is_long else "short")


def test_samples_count_in_index_order_not_as_they_finish():
    with chainflow.Session(ShortAnswersFirst()) as session:
        result = session.run("steps: {a: {prompt: Go, samples: {max: 6, stop: never}}}")
    assert result.outputs == {"a": "long"}


def test_any_kind_of_step_can_vote():
    yaml = "inputs: {answers: json}\nsteps: {a: {value: 'answers[sample]', samples: 5}}"
    assert run(yaml, {"answers": [1, 2, 2.0, 3, 2]}).outputs == {"a": 2}


@pytest.mark.parametrize(("prompt", "names_any"), [("Go", True), ("Go {{ sample }}", False)])
def test_a_contested_vote_names_the_seeds_that_it_may_ask_for_next(prompt, names_any):
    requests = []

    def reply(request):
        requests.append(request)
        return str(request.address.sample)

    run(f"steps: {{a: {{prompt: '{prompt}', samples: 16}}}}", a=reply)
    seeds = [request.settings.seed for request in requests]
    assert not requests[0].next_seeds
    assert any(request.next_seeds for request in requests) == names_any
    for index, request in enumerate(requests):
        assert set(request.next_seeds) <= set(seeds[index + 1 :])
