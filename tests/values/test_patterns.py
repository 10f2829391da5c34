import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chainflow.values import patterns
from chainflow.values.patterns import Pattern, PatternTimeoutError


def test_search_finds_a_part_and_fullmatch_wants_the_whole():
    pattern = Pattern(r"A-\d{6}")
    assert pattern.source == r"A-\d{6}"
    assert pattern.search("order A-123456.").span() == (6, 14)
    assert pattern.fullmatch("order A-123456.") is None
    assert pattern.fullmatch("A-123456")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("(a", r"missing \) at position 2"),
        ("*a", "nothing to repeat"),
        ("(?au)a", "not a valid pattern"),
        ("((a{1000}){1000}){1000}", "too large"),
        ("([)]{1000}){1000}", "too large"),
        ("a{99999999999999999999}", "too large"),
        ("(" * 30 + "a" + ")+" * 30, "too large"),
        ("a" * 5000, "characters in a row"),
        ("(" * 5000 + ")" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_an_unusable_pattern_is_refused_with_its_cause(source, cause):
    with pytest.raises(ValueError, match=cause):
        Pattern(source)


def test_a_large_upper_bound_costs_nothing():
    assert Pattern(r"(\w{1,5000} ?){1,5000}").fullmatch("some words")


def test_endless_backtracking_is_given_up_while_other_threads_run(monkeypatch):
    monkeypatch.setattr(patterns, "MATCH_SECONDS", 0.05)
    pattern, ran = Pattern("(a|aa)+$"), threading.Event()
    threading.Timer(0.001, ran.set).start()
    with pytest.raises(PatternTimeoutError, match=r"did not finish within 0\.05 s on 81 char"):
        pattern.search("a" * 80 + "!")
    assert ran.is_set()


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text(r"ab1()[]{}\?*+|^$-,<>:=!P", max_size=12))
def test_any_source_matches_safely_or_is_a_value_error(source):
    try:
        pattern = Pattern(source)
    except ValueError:
        return
    assert pattern.search("ab1") or not pattern.fullmatch("ab1")
