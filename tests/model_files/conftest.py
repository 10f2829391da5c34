import socket

import pytest
from huggingface_hub import close_session, constants

from support.hub import Hub


def _loopback_only(host, *arguments, resolve=socket.getaddrinfo, **options):
    if host != "127.0.0.1":
        pytest.fail(f"the test tried to reach {host}")
    return resolve(host, *arguments, **options)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A stand-in hub and an empty cache, for this process and for those that it starts."""
    with Hub() as server:
        monkeypatch.setenv("CHAINFLOW_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        # The client read the environment when it was imported.
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        file_url = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", file_url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hf" / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(socket, "getaddrinfo", _loopback_only)
        close_session()
        yield server
        close_session()
