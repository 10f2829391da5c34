"""Reusing earlier draws saves passes, and gives the very text that the logits would have."""

import zlib
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from chainflow.backends.llama import draws
from chainflow.backends.llama.draws import Draws
from chainflow.backends.llama.generation import Generation
from chainflow.backends.llama.grammar import Grammars
from chainflow.model import Constraint, Request, Settings

SETTINGS = [Settings(), Settings(0.7), Settings(1.5), Settings(0.7, top_k=2), Settings(1, 0.8)]
CONSTRAINTS = [
    None,
    Constraint(pattern="[a-m]{2,5}"),
    Constraint(pattern="yes|no|[0-9]+"),
    Constraint(schema={"type": "array", "items": {"type": "boolean"}}),
]
REQUESTS = [
    Request(prompt, replace(settings, seed=seed, max_tokens=6), constraint, reply_start=start)
    for seed, (prompt, start), settings, constraint in product(
        range(25), [("q", ""), ("qa", ""), ("q", "a")], SETTINGS, CONSTRAINTS
    )
]


@pytest.fixture
def write(tokenizer_for):
    """Answers requests in turn from a made-up model, whose logits depend on the tokens alone."""
    tokenizer = tokenizer_for()
    grammars, shared = Grammars(tokenizer), Draws()

    def write(request):
        generation = Generation(request, tokenizer, grammars, shared, context=100)
        while not generation.finish:
            if not generation.catch_up():
                random = np.random.default_rng(zlib.crc32(generation.job.tokens))
                generation.advance(random.normal(0, 8, tokenizer.vocabulary.size).astype("f"))
        return generation.reply(0)

    return write


@pytest.mark.parametrize("places", [draws.MOST_PLACES, 500])
def test_each_request_gets_the_reply_that_it_would_get_alone(write, places, monkeypatch):
    monkeypatch.setattr(draws, "MOST_PLACES", places)
    alone = [write(request) for request in REQUESTS]
    together = [write(replace(request, run=1)) for request in REQUESTS]
    assert len({reply.text for reply in alone}) > 40
    assert [replace(reply, forward_passes=0) for reply in together] == [
        replace(reply, forward_passes=0) for reply in alone
    ]
    assert sum(r.forward_passes for r in together) < sum(r.forward_passes for r in alone) * 0.7


def test_a_blank_after_thinking_is_not_taken_for_one_that_the_grammar_began_with(tokenizer_for):
    tokenizer = tokenizer_for()
    grammars, shared = Grammars(tokenizer), Draws()
    tokens = {tokenizer.vocabulary.piece(n): n for n in range(tokenizer.vocabulary.size)}
    closes, answers = np.full((2, tokenizer.vocabulary.size), -np.inf, np.float32)
    closes[tokens[b"</think>"]] = answers[[tokens[b" "], tokens[b"x"], tokens[b"y"]]] = 0

    def write(seed, run):
        settings = Settings(1, thinking=True, seed=seed)
        request = Request("q", settings, Constraint(" ?[yz]"), reply_start="<think>", run=run)
        generation = Generation(request, tokenizer, grammars, shared, context=100)
        generation.advance(closes)
        while not generation.finish:
            generation.advance(answers)
        return generation.reply(0).text.removeprefix("</think>")

    alone = [write(seed, None) for seed in range(200)]
    assert set(alone) == {"y", " y", "  y"}
    assert [write(seed, 1) for seed in range(200)] == alone


def test_a_repeated_greedy_request_needs_no_pass_but_another_run_shares_nothing(tiny, ask):
    pieces = []
    request = Request("abc", Settings(max_tokens=9), run=1)
    first = ask(tiny, request)
    again = ask(tiny, replace(request, on_text=pieces.append))
    assert (again.text, again.forward_passes) == (first.text, 0)
    assert again.reused_tokens == again.prompt_tokens
    assert "".join(pieces) == first.text
    assert ask(tiny, replace(request, run=2)).forward_passes == first.forward_passes > 0


def test_samples_that_may_come_next_are_drawn_beside_the_one_asked_for(tiny, ask):
    def sample(seed, **fields):
        settings = Settings(2, max_tokens=10, seed=seed)
        return Request("abc", settings, Constraint("[a-z]{20}"), run=1, **fields)

    pieces = []
    first = ask(tiny, sample(0, next_seeds=(1, 2, 3), on_text=pieces.append))
    later = ask(tiny, [sample(seed) for seed in (1, 2, 3, 4)])
    assert "".join(pieces) == first.text
    assert len({reply.text for reply in later}) == 4
    assert [reply.forward_passes <= 1 for reply in later] == [True, True, True, False]


def test_a_guess_ends_with_the_call_that_named_it(tiny, ask):
    endless = Request("go", Settings(1, max_tokens=4000), Constraint("[ab]{9999}"), run=1)
    ask(tiny, replace(endless, next_seeds=(1,), on_text=lambda _: True))
    asked = replace(endless, settings=Settings(1, max_tokens=2000, seed=1))
    ask(tiny, Request("other", Settings(max_tokens=1), Constraint("[ab]{9}")))
    ask(tiny, Request("other", Settings(max_tokens=2000), Constraint("[ab]{9999}")))
    assert ask(tiny, asked).forward_passes > 1000
