"""What the executor relies on, from every back end."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

import chainflow
from chainflow.backends.llama import LlamaBackend
from chainflow.backends.markov import MarkovBackend
from chainflow.backends.script import ScriptBackend
from chainflow.model import Address, Constraint, Message, Request, Settings

COUNTING = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22"
RAW = Request("1, 2, 3, 4,", Settings(max_tokens=9), address=Address(0, "count"))
CHAT = replace(RAW, prompt=(Message("system", "Be brief."), Message("user", "Count to nine.")))

everywhere = pytest.mark.parametrize("kind", ["llama", "openai", "script", "markov"])
generating = pytest.mark.parametrize("kind", ["llama", "openai", "markov"])
streaming = pytest.mark.parametrize("kind", ["llama", "openai"])


@pytest.fixture(scope="module")
def llama(starter):
    with closing(LlamaBackend(starter, threads=1, context=512)) as backend:
        yield backend


@pytest.fixture
def backend(kind, request, connect):
    """Each one continues RAW with " 5, 6, 7,"."""
    if kind == "llama":
        return request.getfixturevalue("llama")
    if kind == "openai":
        return connect(OPENAI_BASE_URL=request.getfixturevalue("real_url"))
    return ScriptBackend({"count": " 5, 6, 7,"}) if kind == "script" else MarkovBackend(COUNTING)


def generate(backend, request, **settings):
    request = replace(request, settings=replace(request.settings, **settings))
    return asyncio.run(backend.generate(request))


@everywhere
def test_raw_text_is_continued(backend):
    reply = generate(backend, RAW)
    assert reply.text.startswith(" 5, 6, 7,")
    assert reply.prompt.endswith(RAW.prompt)
    assert reply.output_tokens > 0


@everywhere
def test_a_chat_is_answered(backend):
    reply = generate(backend, CHAT, max_tokens=3)
    assert reply.text.strip()
    assert "<|" not in reply.text


@everywhere
@pytest.mark.parametrize("stop", [(", 7",), ("a", "b", "c", "d", "e", ", 7")])
def test_a_reply_ends_before_its_stop_string(backend, stop):
    reply = generate(backend, RAW, stop=stop, max_tokens=12)
    assert reply.text == " 5, 6"
    assert reply.finish in ("stop", "end")


@generating
def test_a_reply_that_reaches_max_tokens_says_so(backend):
    reply = generate(backend, RAW, max_tokens=3)
    assert (reply.finish, reply.output_tokens) == ("length", 3)


@everywhere
def test_a_constraint_is_claimed_only_if_it_was_met(backend):
    reply = generate(backend, replace(RAW, constraint=Constraint(pattern="yes|no")), max_tokens=3)
    assert reply.constrained == (reply.text in ("yes", "no"))


@streaming
def test_the_stream_joins_to_the_reply(backend):
    pieces = []
    reply = generate(backend, replace(RAW, on_text=lambda piece: pieces.append(piece) or False))
    assert len(pieces) > 1
    assert "".join(pieces) == reply.text


@streaming
def test_a_listener_can_halt_the_reply(backend):
    reply = generate(backend, replace(RAW, on_text=lambda piece: "6" in piece))
    assert (reply.text, reply.finish) == (" 5, 6", "halted")


@streaming
def test_a_raw_reply_goes_on_from_its_start(backend):
    assert generate(backend, replace(RAW, reply_start=" 5, 6,"), max_tokens=3).text == " 7,"


@streaming
def test_a_prompt_past_the_context_fails_only_its_own_request(backend):
    with pytest.raises(chainflow.RequestError):
        generate(backend, replace(RAW, prompt="word " * 600))
    assert generate(backend, RAW, max_tokens=3).text == " 5,"


@everywhere
def test_several_event_loops_can_call_at_once(backend):
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(lambda _: generate(backend, RAW, max_tokens=3), range(3)))
    assert [reply.text[:3] for reply in replies] == [" 5,"] * 3


@everywhere
def test_a_cancelled_request_leaves_the_next_one_unharmed(backend):
    async def cancel_one():
        task = asyncio.create_task(backend.generate(RAW))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(cancel_one())
    assert generate(backend, RAW, max_tokens=3).text.startswith(" 5,")


@everywhere
def test_closing_is_repeatable_and_quiet(kind, backend, starter, capfd, caplog):
    own = LlamaBackend(starter, threads=1, context=64) if kind == "llama" else backend
    generate(own, RAW, max_tokens=1)
    capfd.readouterr()
    own.close()
    own.close()
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")
