"""Whatever a model writes, reading it gives a value or a reason that is fit for feedback."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from chainflow.spec.types import parse_type
from chainflow.values.compare import answer_key

HUGE = "9" * 400 + ".5"
PIECES = ["Answer:", "####", r"\boxed{", "1", "/", "1e-400", HUGE, "yes", *'[]{}" .=\n']
REASONS = ("states no answer", "is not", "JSON", "too large to hold")


@pytest.mark.parametrize("notation", ["text", "number", "boolean", ["integer"]], ids=str)
@settings(max_examples=150)
@given(text=st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
@example(text=HUGE)
@example(text="Answer:")
def test_any_reply_gives_a_value_or_a_reason(notation, text):
    try:
        value = parse_type(notation).read(text, reasoning=True)
    except ValueError as error:
        reason = str(error)
    else:
        assert answer_key(json.loads(json.dumps(value))) == answer_key(value)
        return
    assert any(known in reason for known in REASONS)


def test_an_empty_mark_does_not_hide_the_answer_before_it():
    assert parse_type("number").read("The answer is 7.\nAnswer:", reasoning=True) == 7
