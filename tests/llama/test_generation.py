"""Replies drawn from made-up logits, so that each test says what the model wants to write."""

import json
from collections import Counter

import numpy as np
import pytest

from chainflow.backends.llama.draws import Draws
from chainflow.backends.llama.generation import Generation
from chainflow.backends.llama.grammar import Grammars
from chainflow.model import Constraint, Request, Settings

NUMBER = Constraint(pattern=r"\d+(\.\d+)?")
LONG_CHAIN = {"$ref": "#/0"} | {str(n): {"$ref": f"#/{n + 1}"} for n in range(10_000)}
FLAG = {
    "properties": {"ok": {"type": "boolean"}, "ids": {"type": "array"}},
    "required": ["ok", "ids"],
    "additionalProperties": False,
    "type": "object",
}


@pytest.fixture
def write(tokenizer_for):
    """`wishes` are tokens, or weights for tokens. The last is repeated."""
    tokenizer = tokenizer_for()
    grammars = Grammars(tokenizer)
    size = tokenizer.vocabulary.size
    tokens = {tokenizer.vocabulary.piece(token): token for token in range(size)}

    def write(wishes, constraint=None, prompt="q", on_text=None, **settings):
        spans = ((0, len(prompt)),)
        request = Request(prompt, Settings(**settings), constraint, spans, on_text=on_text)
        generation = Generation(request, tokenizer, grammars, Draws(), context=8192)
        wishes = list(wishes)
        while not generation.finish:
            wish = wishes.pop(0) if len(wishes) > 1 else wishes[0]
            logits = np.full(size, -30, np.float32)
            for text, weight in (wish if isinstance(wish, dict) else {wish: 1}).items():
                logits[tokens[text if isinstance(text, bytes) else text.encode()]] = np.log(weight)
            generation.advance(logits)
        return generation.reply(0)

    return write


@pytest.mark.parametrize(
    ("wishes", "text"),
    [("42 apples", "42"), ("42. So", "42"), ("4.25!", "4.25"), ([*"4.", "</s>"], "4")],
)
@pytest.mark.parametrize("constraint", [NUMBER, Constraint(schema={"type": "number"})])
def test_a_number_ends_where_the_model_leaves_it(write, constraint, wishes, text):
    pieces = []
    reply = write(wishes, constraint, on_text=pieces.append)
    assert (reply.text, reply.finish, reply.constrained) == (text, "end", True)
    assert "".join(pieces) == text


def test_raw_text_is_not_ended_while_it_is_blank(write):
    wish = {"</s>": 0.9, "a": 0.075, "b": 0.025}
    assert write([wish]).text == "a"
    assert write([" ", wish]).text == " a"
    assert write(["\n", wish], stop=("\n",)).text == ""
    firsts = Counter(write([wish, "</s>"], temperature=1, seed=n).text for n in range(400))
    assert firsts.keys() == {"a", "b"}
    assert firsts["a"] / 400 == pytest.approx(0.75, abs=0.07)


def test_a_list_may_be_laid_out_on_lines_but_not_padded_without_end(write):
    numbers = Constraint(schema={"type": "array", "items": {"type": "integer"}})
    assert write("\n 1\n]", numbers).text == "[\n 1\n]"
    assert write([{"\n": 0.9, "]": 0.1}], numbers).text == "[\n]"


def test_forced_tokens_cost_no_forward_pass(write):
    reply = write("t1,2]", Constraint(schema=FLAG))
    assert reply.text == '{"ok": true, "ids": [1, 2]}'
    assert reply.forward_passes == reply.output_tokens - reply.forced_tokens < 10


def test_forced_tokens_count_against_max_tokens(write):
    reply = write("t", Constraint(schema=FLAG), max_tokens=4)
    assert (reply.text, reply.finish, reply.forced_tokens) == ('{"ok', "length", 4)


def test_a_constraint_met_by_the_last_token_allowed_is_not_cut_off(write):
    assert write("y", Constraint(pattern="yes|no"), max_tokens=3).finish == "end"


def test_a_model_that_wants_only_blanks_still_ends_its_json(write):
    reply = write([{" ": 9, "\n": 9, "f": 1, "]": 1}], Constraint(schema=FLAG))
    assert json.loads(reply.text) == {"ok": False, "ids": []}


@pytest.mark.parametrize(("top_k", "share"), [(0, 3 / 6), (2, 3 / 5)])
def test_a_constraint_keeps_the_odds_among_the_tokens_it_allows(write, top_k, share):
    wishes, choice = [{"x": 10, "a": 3, "b": 2, "c": 1}], Constraint(pattern="[abc]")
    texts = Counter(
        write(wishes, choice, temperature=1, top_k=top_k, seed=seed).text for seed in range(2000)
    )
    assert texts["a"] / 2000 == pytest.approx(share, abs=0.035)


@pytest.mark.parametrize(
    ("schema", "reason", "opening"),
    [
        ({"type": "array", "uniqueItems": True}, "uniqueItems", "["),
        ({"$ref": "elsewhere.json"}, "does not fetch", "7"),
        ({"type": "nonsense"}, "nonsense", "7"),
        ({"const": float("nan")}, "JSON", "7"),
        (LONG_CHAIN, "levels deep", "7"),
        ({"$ref": "#"}, "no text can match", "7"),
    ],
)
def test_a_refused_schema_is_enforced_as_far_as_it_can_be(write, schema, reason, opening):
    reply = write([{"x": 2, "7": 1}], Constraint(schema=schema), max_tokens=1)
    assert (reply.text, reply.constrained) == (opening, False)
    assert reason in reply.fallback


@pytest.mark.parametrize("pattern", ["(", "(?=a)b", "\ud800", r"[^\s\S]"])
def test_a_refused_pattern_leaves_the_reply_free(write, pattern):
    reply = write(["x", "</s>"], Constraint(pattern=pattern))
    assert (reply.text, reply.constrained) == ("x", False)
    assert reply.fallback


@pytest.mark.parametrize(("prompt", "opening"), [("q", ["<think>"]), ("q<think>\n", [])])
def test_the_grammar_and_stop_strings_wait_for_the_end_of_thinking(write, prompt, opening):
    wishes = [*opening, *"a\n1", "</think>", "\n", {"x": 2, "7": 1}, "x"]
    reply = write(wishes, NUMBER, prompt, thinking=True, stop=("\n",))
    assert (reply.text, reply.constrained) == ("".join(opening) + "a\n1</think>\n7", True)


def test_a_model_that_does_not_think_is_constrained_from_the_start(write):
    assert write([{"x": 2, "7": 1}, "x"], NUMBER, thinking=True).text == "7"


def test_running_out_of_tokens_in_thought_is_not_called_constrained(write):
    reply = write(["<think>", "a"], NUMBER, thinking=True, max_tokens=5)
    assert (reply.finish, reply.constrained) == ("length", False)


def test_characters_and_stop_strings_may_span_tokens(write):
    pieces = []
    wishes = [bytes([byte]) for byte in "😀語EN ENDx".encode()]
    reply = write(wishes, stop=("END",), on_text=pieces.append)
    assert pieces == ["😀", "語", "EN "]
    assert (reply.text, reply.finish, reply.output_tokens) == ("😀語EN ", "stop", 13)


def test_halting_keeps_exactly_the_text_that_was_seen(write):
    reply = write("a=b", on_text=lambda piece: piece == "=")
    assert (reply.text, reply.finish) == ("a=", "halted")
