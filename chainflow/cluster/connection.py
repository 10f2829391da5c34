"""Join a Ray cluster, or start a private one that listens on loopback and contacts nothing.

Ray allows a process one connection, so sessions share it, and the last to leave ends it.
"""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray._private import node, ray_constants, worker

from chainflow.errors import InputError

LOCAL, AUTO = "local", "auto"
_CONNECT_SECONDS = 10

_QUIET: dict[str, Any] = {
    "log_to_driver": False,
    "logging_level": logging.ERROR,
    "_skip_env_hook": True,  # under `uv run` it would upload the whole current folder
}

_lock = threading.Lock()
_users: list[str] = []
"""The address once for each user of a connection that was made here."""


@contextmanager
def connected(address: str) -> Iterator[None]:
    with _lock:
        is_ours = bool(_users) or not ray.is_initialized()
        if not ray.is_initialized():
            _connect(address)
        elif address not in (AUTO, *_users):
            raise InputError(f"this process has joined a Ray cluster already; '{AUTO}' uses it")
        if is_ours:
            _users.append(_users[0] if _users else address)
    try:
        yield
    finally:
        with _lock:
            if is_ours:
                _users.pop()
                if not _users:
                    ray.shutdown()


def _connect(address: str) -> None:
    try:
        # This thread would report a worker's death on stdout, whatever `log_to_driver` says.
        with patch.object(worker, "listen_error_messages"):
            if address == LOCAL:
                _start_private_cluster()
            else:
                _join(address)
    except Exception as error:
        ray.shutdown()
        problem = "start a Ray cluster" if address == LOCAL else f"reach Ray at '{address}'"
        raise InputError(f"cannot {problem}: {error}") from error


def _start_private_cluster() -> None:
    # Despite its name, the second variable holds on Linux too. Without it, Ray takes the address
    # of the route to a public DNS server, and listens on every interface.
    environment = {"RAY_USAGE_STATS_ENABLED": "0", ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}
    with (
        patch.dict(os.environ, environment),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and usage reporting off, this process asks the metadata services
        # of three clouds where it runs, and Ray has no setting against that.
        patch.object(node.Node, "start_api_server"),
    ):
        # Finding a TPU would also lead to a metadata service.
        ray.init(LOCAL, include_dashboard=False, resources={"TPU": 0}, **_QUIET)


def _join(address: str) -> None:
    """By itself, Ray goes on trying a dead address for many minutes."""
    if address != AUTO:
        place = urlsplit(f"//{address}")
        if "/" in address or not (place.hostname and place.port):
            raise ValueError(f"an address is HOST:PORT, {AUTO} or {LOCAL}")
        socket.create_connection((place.hostname, place.port), _CONNECT_SECONDS).close()
    with patch.object(ray_constants, "NUM_REDIS_GET_RETRIES", 1):
        ray.init(address, **_QUIET)
