import asyncio
from contextlib import ExitStack, closing

import pytest

from chainflow.backends.openai import OpenAIBackend, Server, backend
from support.openai_server import StandIn, real_server

KEY = "sk-test-0123456789/abcdef"


@pytest.fixture(autouse=True)
def _no_server_from_outside(monkeypatch):
    for name in ("OPENAI_BASE_URL", "CHAINFLOW_SERVER_CONCURRENCY", "CHAINFLOW_SERVER_TIMEOUT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr(backend, "BACKOFF_SECONDS", (0.001,) * 5)


@pytest.fixture
def key():
    return KEY


@pytest.fixture(scope="session")
def real_url(starter):
    with real_server(starter, KEY) as url:
        yield url


@pytest.fixture
def server(monkeypatch):
    with StandIn() as stand_in:
        monkeypatch.setenv("OPENAI_BASE_URL", stand_in.url)
        yield stand_in


@pytest.fixture
def connect(monkeypatch):
    """Opens `openai:m` with these variables set, and closes it after the test."""
    with ExitStack() as stack:

        def connect(**variables):
            for name, value in variables.items():
                monkeypatch.setenv(name, str(value))
            return stack.enter_context(closing(OpenAIBackend("m", Server.from_environment())))

        yield connect


@pytest.fixture
def ask(server, connect):
    """Sends one request to the stand-in, always through the same back end."""
    model = connect()
    return lambda request: asyncio.run(model.generate(request))
