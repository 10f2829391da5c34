"""Where requests go, and with which credentials. Only the environment decides that."""

import base64
import json
import logging
import os
import re
from dataclasses import dataclass, field
from typing import TypeGuard
from urllib.parse import quote, unquote, unquote_plus

import httpx2

from chainflow.errors import ModelError

EXAMPLE_URL = "http://localhost:8080/v1"
REDACTED = "[redacted]"
# A shorter key is likely a placeholder, such as "ollama", which a reply may rightly contain.
_UNMISTAKABLE_LENGTH = 12


@dataclass(frozen=True, slots=True)
class Server:
    url: httpx2.URL = field(repr=False)
    """With no user or password, since the HTTP client logs it."""
    headers: dict[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)
    """Each spelling in which a credential could come back, longest first."""
    concurrency: int
    timeout_seconds: int

    @classmethod
    def from_environment(cls) -> "Server":
        url, key = _base_url(), os.environ.get("OPENAI_API_KEY", "").strip()
        if not (key.isascii() and key.isprintable()):
            raise ModelError("OPENAI_API_KEY holds a character that cannot be sent in a header")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        secrets = [key, *_query_secrets(url)]
        if url.userinfo:
            token = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
            headers = {"Authorization": f"Basic {token}"}
            secrets += [token, url.password or url.username]
        spellings = {s for x in secrets if x for s in (x, quote(x, safe=""), json.dumps(x)[1:-1])}
        return cls(
            url.copy_with(userinfo=b""),
            headers,
            tuple(sorted(spellings, key=len, reverse=True)),
            _whole_number("CHAINFLOW_SERVER_CONCURRENCY", default=8, most=1024),
            _whole_number("CHAINFLOW_SERVER_TIMEOUT", default=300, most=86_400),
        )

    def __str__(self) -> str:
        return self.redact_message(_without_query(self.url))

    def endpoint(self, path: str) -> httpx2.URL:
        return self.url.copy_with(path=f"{self.url.path.rstrip('/')}/{path}")

    def redact_reply(self, text: str) -> str:
        for secret in self.secrets:
            if len(secret) >= _UNMISTAKABLE_LENGTH:
                text = text.replace(secret, REDACTED)
        return text

    def redact_message(self, text: str) -> str:
        """As `redact_reply`, but a short secret goes too, where it stands as a word."""
        text = self.redact_reply(text)
        for secret in self.secrets:
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", REDACTED, text)
        return text

    def redact_log(self, record: logging.LogRecord) -> bool:
        """A filter for the HTTP client's log, which shows each URL with any key in its query."""
        if isinstance(record.args, tuple):
            record.args = tuple(
                _without_query(part) if self._is_own(part) else part for part in record.args
            )
        return True

    def _is_own(self, part: object) -> TypeGuard[httpx2.URL]:
        return isinstance(part, httpx2.URL) and part.netloc == self.url.netloc


def _without_query(url: httpx2.URL) -> str:
    return str(url.copy_with(query=None, fragment=None))


def _query_secrets(url: httpx2.URL) -> list[str]:
    """The query and its long values, both as they are sent and as a server may read them."""
    query = url.query.decode()
    values = [pair.partition("=")[2] for pair in query.split("&")]
    sent = [query, *(value for value in values if len(value) >= _UNMISTAKABLE_LENGTH)]
    return [*sent, *map(unquote, sent), *map(unquote_plus, sent)]


def _base_url() -> httpx2.URL:
    given = os.environ.get("OPENAI_BASE_URL", "").strip()
    if not given:
        raise ModelError(
            f"an openai: model needs OPENAI_BASE_URL, such as {EXAMPLE_URL}; "
            "there is no default server"
        )
    try:
        url = httpx2.URL(given)
    except httpx2.InvalidURL:
        url = httpx2.URL()
    # An @ after the host means that a password with a / ? or # in it was read as host and path.
    is_misread = "@" in str(url.copy_with(userinfo=b""))
    if url.scheme not in ("http", "https") or not url.host or is_misread or (url.port or 0) >> 16:
        raise ModelError(  # without the value, which may hold a password
            f"OPENAI_BASE_URL is not a URL like {EXAMPLE_URL}; "
            "a password in it must be percent-encoded"
        )
    return url


def _whole_number(variable: str, *, default: int, most: int) -> int:
    given = os.environ.get(variable, "").strip() or str(default)
    if not (re.fullmatch("[0-9]{1,9}", given) and 1 <= int(given) <= most):
        raise ModelError(f"{variable} must be a whole number from 1 to {most:,}, not '{given}'")
    return int(given)
