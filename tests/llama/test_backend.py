"""Loading, threads, cancellation and failure, on tiny models."""

import asyncio
import gc
import math
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from chainflow.backends.llama import LlamaBackend
from chainflow.backends.llama.native import Context
from chainflow.errors import ModelError, RequestError
from chainflow.model import Constraint, Request, Settings

SHORT = Request("hello", Settings(max_tokens=8))


def endless(on_text=None):
    """The pattern never lets the model stop."""
    constraint = Constraint(pattern="[ab]{9999}")
    return Request("go", Settings(max_tokens=10**12), constraint, on_text=on_text)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_bytes(path.read_bytes()[:50_000]), "not within the file bounds"),
        (lambda path: path.write_text("some other kind of file"), "invalid magic"),
    ],
)
def test_a_bad_file_is_one_error_with_the_reason(tiny_file, damage, reason, capfd):
    damage(path := tiny_file())
    with pytest.raises(ModelError, match=f"cannot load .*{reason}"):
        LlamaBackend(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("options", [{"causal": False}, {"byte_tokens": 0}])
def test_a_model_that_would_abort_the_process_is_refused(tiny_file, options):
    with pytest.raises(ModelError, match="not a model that can continue"):
        LlamaBackend(tiny_file(**options))


@pytest.mark.parametrize("options", [{"threads": 0}, {"context": -1}, {"context": 2**40}])
def test_absurd_options_are_refused(tiny_file, options):
    with pytest.raises(ModelError, match="must be from"):
        LlamaBackend(tiny_file(), **options)


def test_nan_logits_fail_the_request(load, tiny_file, ask):
    with pytest.raises(RequestError, match="nan"):
        ask(load(tiny_file(scale=math.nan)), SHORT)


def test_a_reply_that_runs_into_the_end_of_the_context_is_an_error(load, tiny_file, ask):
    backend = load(tiny_file(context=100))
    with pytest.raises(RequestError, match="100 tokens: the prompt took 4 and the reply 96"):
        ask(backend, endless())
    assert ask(backend, Request("x" * 97, Settings(max_tokens=1))).prompt_tokens == 99


def test_one_prompt_may_fill_the_trained_context(load, tiny_file, ask):
    backend = load(tiny_file(context=9000))
    assert ask(backend, Request("x" * 8990, Settings(max_tokens=4))).prompt_tokens == 8992


def test_the_seed_decides_a_sample(tiny, ask):
    requests = [Request("a", Settings(temperature=1, seed=n, max_tokens=9)) for n in (1, 2, 1)]
    first, second, third = (reply.text for reply in ask(tiny, requests))
    assert first == third != second


def test_threads_with_their_own_loops_share_two_models(load, tiny_file, ask):
    backends = [load(tiny_file()), load(tiny_file())] * 4
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda backend: ask(backend, [SHORT] * 10), backends))
    assert {reply.text for burst in replies for reply in burst} == {ask(backends[0], SHORT).text}


def test_an_error_in_on_text_fails_only_its_request(tiny):
    async def main():
        calls = map(tiny.generate, [endless(lambda _: 1 / 0), SHORT])
        return await asyncio.gather(*calls, return_exceptions=True)

    error, reply = asyncio.run(main())
    assert isinstance(error, ZeroDivisionError)
    assert reply.output_tokens == 8


@pytest.mark.parametrize("how", ["cancel", "close the loop"])
def test_an_abandoned_request_stops_at_once(tiny, ask, how):
    pieces, abandoned = [], threading.Event()
    loop, started = asyncio.new_event_loop(), asyncio.Event()

    def on_text(piece):
        pieces.append(piece)
        loop.call_soon_threadsafe(started.set)
        abandoned.wait(30)

    task = loop.create_task(tiny.generate(endless(on_text)))
    loop.run_until_complete(started.wait())
    if how == "cancel":
        task.cancel()
        loop.run_until_complete(asyncio.wait([task]))
    else:
        loop.close()
    abandoned.set()
    assert ask(tiny, SHORT).output_tokens == 8
    assert len(pieces) == 1
    assert not tiny._engine._running
    loop.close()


def test_closing_ends_pending_requests_and_can_be_repeated(tiny, ask):
    with pytest.raises(ModelError, match="closed"):
        ask(tiny, [endless(lambda _: tiny.close()), *[endless()] * 100])
    tiny.close()
    tiny.close()
    with pytest.raises(ModelError, match="closed"):
        ask(tiny, SHORT)


def test_a_fault_on_the_engine_thread_reaches_every_caller(tiny, ask, monkeypatch):
    monkeypatch.setattr(Context, "decode", lambda *_: 1 / 0)
    for _ in range(2):
        with pytest.raises(ModelError, match="ZeroDivisionError"):
            ask(tiny, [SHORT] * 100)


def test_a_forgotten_backend_frees_its_model(tiny_file):
    thread = LlamaBackend(tiny_file())._engine._thread
    gc.collect()
    thread.join(30)
    assert not thread.is_alive()


EXIT_WHILE_BUSY = """
import asyncio, sys, threading
from chainflow.backends.llama import LlamaBackend
from chainflow.model import Constraint, Request, Settings

backend, busy = LlamaBackend(sys.argv[1]), threading.Event()
pattern = Constraint(pattern="[ab]{9999}")
request = Request("go", Settings(max_tokens=4000), pattern, on_text=lambda _: busy.set())

async def main():
    await asyncio.gather(backend.generate(request), return_exceptions=True)

threading.Thread(target=asyncio.run, args=[main()], daemon=True).start()
busy.wait()
"""


def test_the_process_exits_quietly_in_the_middle_of_a_reply(tiny_file):
    command = [sys.executable, "-c", EXIT_WHILE_BUSY, tiny_file()]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_the_stems_of_many_steps_stay_cached_from_row_to_row(tiny, ask):
    stems = [letter * 900 for letter in "abcdef"]
    for row in "xy":
        replies = [ask(tiny, Request(s + row, Settings(max_tokens=1), stem=s)) for s in stems]
    assert all(reply.reused_tokens >= 900 for reply in replies)
