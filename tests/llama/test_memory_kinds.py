"""Whatever is shared, evicted or moved, each request sees the logits of plain decoding."""

import asyncio
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from random import Random

import numpy as np
import pytest
from llama_cpp import Llama

from chainflow.backends.llama.generation import Generation
from chainflow.backends.llama.native import FIRST_CELLS, Context
from chainflow.model import Request, Settings
from support.tiny_models import ARCHITECTURES

TOLERANCE = 0.25
"""Batch shape moves these logits by a few hundredths, and a wrong context by several units."""

every_kind = pytest.mark.parametrize("kind", ARCHITECTURES)


@pytest.fixture
def drawn(monkeypatch):
    """For each job, the tokens and the logits at each of its draws."""
    rows = defaultdict(list)
    advance = Generation.advance

    def record(self, logits):
        rows[self.job].append((list(self.job.tokens), logits.copy()))
        advance(self, logits)

    monkeypatch.setattr(Generation, "advance", record)
    return rows


def largest_error(path, drawn):
    """Decode each job alone from an empty cache, with the bindings' own high-level class."""
    errors = []
    options = {"n_ctx": 2048, "n_threads": 1, "n_threads_batch": 1, "logits_all": True}
    with closing(Llama(str(path), verbose=False, **options)) as plain:
        for rows in drawn.values():
            plain.reset()
            plain.eval(rows[-1][0])
            errors += [np.abs(plain.scores[len(tokens) - 1] - row).max() for tokens, row in rows]
    return max(errors)


def letters(random, length):
    return "".join(random.choices("abcdefghijklmnopqrstuvwxyz", k=length))


def workload(count, max_tokens=20):
    """Prompts on two long prefixes, some repeated and some cut short."""
    random = Random(0)
    prefixes = [letters(random, 90), letters(random, 50)]
    prompts = []
    for _ in range(count):
        if prompts and random.random() < 0.4:
            prompts.append(random.choice(prompts)[: random.choice([None, None, -3, 30])])
        else:
            prompts.append(random.choice(prefixes) + letters(random, random.randint(5, 40)))
    return [
        Request(prompt, Settings(temperature=0.7, seed=seed, max_tokens=max_tokens))
        for seed, prompt in enumerate(prompts)
    ]


@every_kind
def test_bursts_share_prefixes_through_a_growing_cache(kind, tiny_file, load, ask, drawn):
    backend = load(path := tiny_file(kind))
    requests = workload(120)
    replies = ask(backend, requests[:12]) + ask(backend, requests[12:])
    assert largest_error(path, drawn) < TOLERANCE
    assert sum(r.prompt_tokens + r.output_tokens - r.reused_tokens for r in replies) > FIRST_CELLS
    assert sum(r.reused_tokens for r in replies) > sum(r.prompt_tokens for r in replies) / 2


def test_growing_the_cache_does_not_change_how_positions_are_encoded(tiny_file, load, ask, drawn):
    backend = load(path := tiny_file(long_rope_from=1500))
    requests = workload(120)
    ask(backend, requests[:4])
    ask(backend, requests[4:])
    assert largest_error(path, drawn) < TOLERANCE


@every_kind
def test_a_cache_that_is_too_small_only_makes_requests_wait(kind, tiny_file, load, ask, drawn):
    backend = load(path := tiny_file(kind), context=512)
    replies = ask(backend, workload(24, max_tokens=220))
    assert sum(reply.output_tokens for reply in replies) > 4 * 512
    assert largest_error(path, drawn) < TOLERANCE


@every_kind
def test_samples_that_leap_along_earlier_draws_go_on_from_there(kind, tiny_file, load, ask, drawn):
    backend, replies = load(path := tiny_file(kind), context=512), []
    for wave in range(6):
        replies += ask(
            backend,
            [
                replace(request, run=1, settings=Settings(0.2, max_tokens=30, seed=wave * 4 + n))
                for request in workload(5)
                for n in range(4)
            ],
        )
    assert any(0 < reply.forward_passes < reply.output_tokens - 2 for reply in replies)
    assert largest_error(path, drawn) < TOLERANCE


@every_kind
def test_going_back_into_a_finished_reply(kind, tiny_file, load, ask, drawn):
    backend = load(path := tiny_file(kind), context=256)
    random = Random(1)
    for _ in range(12):
        prompt = letters(random, 100)
        for length in (100, 98, 60, 61, 20, 100):
            ask(backend, Request(prompt[:length], Settings(max_tokens=70)))
    assert largest_error(path, drawn) < TOLERANCE


@every_kind
def test_cancelling_some_requests_leaves_the_others_right(kind, tiny_file, load, drawn):
    backend = load(path := tiny_file(kind), context=768)

    async def cancelled_once_started(request):
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        cancel = lambda _: not loop.call_soon_threadsafe(task.cancel)  # noqa: E731
        return await backend.generate(replace(request, on_text=cancel))

    async def main():
        calls = [
            (backend.generate if n % 2 else cancelled_once_started)(request)
            for n, request in enumerate(workload(40, max_tokens=60))
        ]
        return await asyncio.gather(*calls, return_exceptions=True)

    outcomes = asyncio.run(main())
    assert any(isinstance(outcome, asyncio.CancelledError) for outcome in outcomes[::2])
    assert all(reply.output_tokens for reply in outcomes[1::2])
    assert largest_error(path, drawn) < TOLERANCE


@pytest.mark.parametrize("kind", ["window", "hybrid"])
def test_these_models_expose_an_unsound_rewind(kind, tiny_file, load, ask, drawn, monkeypatch):
    monkeypatch.setattr(Context, "can_rewind", lambda *_: True)
    backend = load(path := tiny_file(kind), context=256)
    random = Random(1)
    for _ in range(12):
        prompt = letters(random, 100)
        for length in (100, 40):
            ask(backend, Request(prompt[:length], Settings(max_tokens=70)))
    assert largest_error(path, drawn) > 4 * TOLERANCE
