"""A server that fails, a wrong set-up, and where credentials may go."""

import asyncio
import base64
import logging
import socket
import time
import traceback
from dataclasses import replace
from email.utils import formatdate
from pathlib import Path
from urllib.parse import unquote_plus

import pytest

import chainflow
from chainflow import ModelError, RequestError
from chainflow.backends.openai import backend
from chainflow.events import Token
from chainflow.model import Message, Request
from support.openai_server import StandIn, refuses, says

CHAT = Request((Message("user", "Hi"),))
PIPELINE = "inputs: {text: text}\nsteps:\n  a: {prompt: '{{ text }}'}"
PASSING_FAULTS = {
    "rate limit": refuses(429),
    "server error": refuses(500),
    "gateway page": lambda exchange: exchange.send(502, "<html>Bad gateway</html>"),
    "no answer": lambda exchange: setattr(exchange, "close_connection", True),
    "dropped stream": says("Hel", finish=None, then="drop"),
    "clean end with no finish": says("Hel", finish=None),
    "error in the stream": says("Hel", finish=None, extra={"error": {"message": "out of memory"}}),
    "error with status 200": refuses(200, "busy", code=503),
    "aborted": says("Hel", finish="abort"),
    "broken JSON": says("Hel", finish=None, extra='{"choices": [{'),
}
passing_faults = pytest.mark.parametrize("fault", PASSING_FAULTS.values(), ids=PASSING_FAULTS)


@pytest.fixture
def waits(monkeypatch):
    """The seconds of each backoff, none of which is really waited."""
    waits, delay = [], backend.OpenAIBackend._delay
    monkeypatch.setattr(backend, "BACKOFF_SECONDS", (1, 2, 4))
    monkeypatch.setattr(backend.OpenAIBackend, "_delay", lambda *a: waits.append(delay(*a)) or 0)
    return waits


@passing_faults
def test_a_passing_fault_is_retried_and_no_text_is_heard_twice(server, ask, fault):
    server.answers = [fault, fault, says("He", "llo")]
    heard = []
    assert ask(replace(CHAT, on_text=heard.append)).text == "".join(heard) == "Hello"


@passing_faults
def test_a_fault_that_lasts_fails_the_row(server, ask, fault):
    server.answers = [fault]
    with pytest.raises(RequestError, match="failed 6 times"):
        ask(CHAT)
    assert len(server.received) == 6


def test_a_silent_server_is_timed_out_and_asked_again(server, connect):
    server.answers = [says("Hel", finish=None, then="hang"), says("Hello")]
    assert asyncio.run(connect(CHAINFLOW_SERVER_TIMEOUT=1).generate(CHAT)).text == "Hello"


def test_empty_events_do_not_keep_a_stuck_request_alive(server, connect):
    def stuck(exchange):
        says(finish=None, then="drop")(exchange)
        for _ in range(200):
            exchange.send_event(exchange.choice(""))
            time.sleep(0.05)
        exchange.send_event(exchange.choice("Too late", "stop"))

    server.answers = [stuck, says("Hello")]
    assert asyncio.run(connect(CHAINFLOW_SERVER_TIMEOUT=1).generate(CHAT)).text == "Hello"


def test_a_stream_that_drops_after_its_finish_is_whole(server, ask):
    server.answers = [says("Hello", then="drop"), says("Other")]
    assert ask(CHAT).text == "Hello"


def test_a_retry_that_differs_replaces_the_streamed_text_within_one_call(server):
    server.answers = [says("Good", " day", finish=None, then="drop"), says("Good", " night")]
    with chainflow.Session("openai:m") as session:
        events = list(session.stream(chainflow.load(PIPELINE), {"text": "Hi"}))
    shown = ""
    for token in (event for event in events if isinstance(event, Token)):
        shown = shown[: token.offset] + token.text
    assert shown == "Good night"
    assert [event.reply.text for event in events if hasattr(event, "reply")] == ["Good night"]


def test_waits_grow_and_respect_retry_after(server, ask, waits):
    in_a_minute = formatdate(time.time() + 60, usegmt=True)
    asked = ["30", "soon", in_a_minute]
    server.answers = [*(refuses(429, headers={"Retry-After": a}) for a in asked), says("Hello")]
    ask(CHAT)
    assert waits == [
        pytest.approx(30, abs=0.5),
        pytest.approx(2.5, abs=0.5),
        pytest.approx(55, 0.2),
    ]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (refuses(401, "Incorrect key"), "Incorrect key; check OPENAI_API_KEY"),
        (refuses(400, "API key not valid"), "check OPENAI_API_KEY"),
        (refuses(404, 'model "m" not found'), "check the name after openai:"),
        (refuses(400, "Invalid model: m"), "check the name after openai:"),
        (refuses(404, "File Not Found"), "usually ends in /v1"),
        (refuses(429, "Over quota", code="insufficient_quota"), "no credit"),
        (refuses(429, headers={"Retry-After": 3600}), "a wait of 3600 s"),
        (lambda exchange: exchange.send(200, "<p>", {"Content-Type": "text/html"}), "text/html"),
        (lambda exchange: exchange.send(200, {"error": "Unexpected endpoint"}), "endpoint.*/v1"),
        (lambda exchange: exchange.send(200, {"status": "up"}), "not a reply.*/v1"),
        (
            lambda exchange: exchange.send(
                200,
                'data: {"content": " a", "stop": false}\n\n',
                {"Content-Type": "text/event-stream"},
            ),
            "OpenAI's form.*/v1",
        ),
        (refuses(403, "Forbidden"), "check OPENAI_API_KEY"),
    ],
)
def test_a_wrong_set_up_ends_the_run_at_once(server, ask, answer, cause):
    server.answers = [answer]
    with pytest.raises(ModelError, match=cause):
        ask(CHAT)
    assert len(server.received) == 1


def test_a_real_server_refuses_a_wrong_key(real_url, connect):
    with pytest.raises(ModelError, match=r"HTTP 401.*check OPENAI_API_KEY"):
        asyncio.run(connect(OPENAI_BASE_URL=real_url, OPENAI_API_KEY="wrong").generate(CHAT))


def test_a_port_where_nothing_listens_ends_the_run_at_once(connect, waits):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        model = connect(OPENAI_BASE_URL=f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
        with pytest.raises(ModelError, match=r"cannot connect.*OPENAI_BASE_URL"):
            asyncio.run(model.generate(CHAT))
    assert not waits


def test_a_server_that_goes_away_is_waited_for_and_then_ends_the_run(server, ask):
    server.answers = [says("Hello", then="drop")]
    ask(CHAT)
    server.server_close()
    with pytest.raises(ModelError, match="failed 6 times: cannot connect"):
        ask(CHAT)


@pytest.mark.parametrize(
    "answer",
    [
        refuses(400, "request (900 tokens) exceeds the available context size (512 tokens)"),
        refuses(400, "'max_tokens' is too large. The maximum context length is 512 tokens"),
        refuses(413),
        refuses(403, "This input was flagged by moderation"),
        says(finish=None, extra={"error": {"code": 400, "message": "past the context size"}}),
        says("Half a", finish="content_filter"),
        says({"refusal": "I cannot"}),
    ],
)
def test_a_request_that_cannot_be_served_fails_its_row_at_once(server, ask, answer):
    server.answers = [answer]
    with pytest.raises(RequestError):
        ask(CHAT)
    assert len(server.received) == 1


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OPENAI_BASE_URL", ""),
        ("OPENAI_BASE_URL", "localhost:8080"),
        ("OPENAI_BASE_URL", "http://127.0.0.1:99999/v1"),
        ("OPENAI_BASE_URL", "http://me:hunter/2@127.0.0.1/v1"),
        ("OPENAI_BASE_URL", "http://me:12/hunter@127.0.0.1/v1"),
        ("OPENAI_API_KEY", "hunter\n2"),
        ("CHAINFLOW_SERVER_CONCURRENCY", "0"),
        ("CHAINFLOW_SERVER_TIMEOUT", "soon"),
    ],
)
def test_a_bad_variable_is_named_and_no_secret_in_it_is_shown(server, connect, name, value):
    with pytest.raises(ModelError, match=name) as raised:
        connect(**{name: value})
    assert "hunter" not in "".join(traceback.format_exception(raised.value))


def test_with_no_url_the_command_exits_with_3(cli):
    done = cli("run", "direct", "--model", "openai:m")
    assert done.code == 3
    assert "OPENAI_BASE_URL" in done.err


def test_the_key_goes_to_no_redirect_proxy_or_address_in_a_model_name(server, monkeypatch):
    with StandIn() as other:
        monkeypatch.setenv("HTTP_PROXY", other.url)
        server.answers = [refuses(307, headers={"Location": f"{other.url}/chat/completions"})]
        pipeline = {"model": f"openai:{other.url}", "steps": {"a": {"prompt": "Hi"}}}
        with chainflow.Session() as session, pytest.raises(ModelError, match="redirects"):
            session.run(pipeline)
        assert (len(server.received), other.received) == (1, [])


def test_a_password_in_the_url_is_sent_and_never_shown(server, connect, caplog):
    caplog.set_level(logging.DEBUG)
    token = base64.b64encode(b"me:p@ss").decode()
    server.answers = [refuses(401, f"got {token}, which is me:p@ss or me:p%40ss")]
    model = connect(OPENAI_BASE_URL=server.url.replace("//", "//me:p%40ss@") + "/?version=1")
    with pytest.raises(ModelError) as raised:
        asyncio.run(model.generate(CHAT))
    (sent,) = server.received
    assert sent.path == "/v1/chat/completions?version=1"
    assert sent.headers["Authorization"] == f"Basic {token}"
    shown = "".join(traceback.format_exception(raised.value)) + caplog.text
    assert not [secret for secret in (token, "p@ss", "p%40ss") if secret in shown]


@pytest.mark.parametrize("secret", ["0123%2F456789xyz", "0123%2f45+67/89xyz==", "89xyz"])
def test_a_key_in_the_query_is_sent_and_never_shown(server, connect, caplog, secret):
    caplog.set_level(logging.DEBUG)
    server.answers = [refuses(404, f"Cannot POST /v1?key={secret}, or key={unquote_plus(secret)}")]
    with pytest.raises(ModelError, match="Cannot POST") as raised:
        asyncio.run(connect(OPENAI_BASE_URL=f"{server.url}?key={secret}").generate(CHAT))
    assert server.received[0].path.endswith(f"?key={secret}")
    assert "HTTP Request" in caplog.text
    assert "89xyz" not in caplog.text + str(raised.value)


def test_a_key_that_the_server_echoes_reaches_no_trace_or_result(server, key, tmp_path):
    server.answers = [
        says(key[:9], key[9:]),
        refuses(413, "x" * 475 + key),
        refuses(400, f"bad schema from {key}"),
        says("[]"),
    ]
    typed = chainflow.load(PIPELINE.replace("{prompt", "{output: json, prompt"))
    with chainflow.Session("openai:m", trace_dir=tmp_path) as session:
        plans = [chainflow.load(PIPELINE)] * 2 + [typed]
        results = [session.run(plan, {"text": "Hi"}) for plan in plans]
    saved = "".join(path.read_text() for path in Path(tmp_path).rglob("*.jsonl"))
    assert [result.status for result in results] == ["ok", "error", "ok"]
    assert saved.count("[redacted]") >= 3
    assert key[:9] not in saved + repr(results)


def test_a_placeholder_key_does_not_alter_replies(server, connect):
    server.answers = [says("ollama runs models")]
    assert asyncio.run(connect(OPENAI_API_KEY="ollama").generate(CHAT)).text == "ollama runs models"
