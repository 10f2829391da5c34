"""The ways in which an exchange goes wrong, and what each one calls for."""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Literal

from pydantic import ValidationError

from chainflow.backends.openai.wire import Failure

Remedy = Literal["wait", "ask differently", "fail the row", "end the run"]

_TOO_LONG = re.compile(r"context[ _](?:length|size|window)|(?:prompt|input) is too long", re.I)
_MODERATED = re.compile(r"moderation|flagged", re.I)
_NO_SUCH_MODEL = re.compile(
    r"model_not_found|(?:invalid|unknown|no such|not a valid) model"
    r"|\bmodel\b\W*\S*\W*(?:is |was )?(?:not found|does not exist)",
    re.I,
)


class ExchangeError(Exception):
    """Its text is the server's or the HTTP client's own, so it may hold a secret."""

    def __init__(
        self, text: str, remedy: Remedy = "wait", *, hint: str = "", wait_seconds: float = 0
    ) -> None:
        super().__init__(text)
        self.remedy = remedy
        self.hint = hint
        self.wait_seconds = wait_seconds


class UnreachableError(ExchangeError):
    """No connection was made."""


def refusal(status: int, document: str, headers: Mapping[str, str]) -> ExchangeError:
    """What an answer with an error status means."""
    text = _complaint(document)
    said = f"HTTP {status}: {text}" if text.strip() else f"HTTP {status}"
    if status == 403 and _MODERATED.search(text):  # it is about this input, not about the key
        return ExchangeError(said, "fail the row")
    if hint := _setup_hint(status, text):
        return ExchangeError(said, "end the run", hint=hint)
    if status in (408, 409, 429) or status >= 500:
        return ExchangeError(said, wait_seconds=_seconds(headers.get("retry-after", "")))
    if status in (400, 422) and not _TOO_LONG.search(text):
        return ExchangeError(said, "ask differently")
    return ExchangeError(said, "fail the row")


def _complaint(document: str) -> str:
    """The message of an error in the usual form, with the field and code that it names."""
    try:
        error = Failure.model_validate_json(document).error
    except ValidationError:
        return document
    tags = [tag for tag in (error.param, error.code) if isinstance(tag, str) and tag]
    return f"{error.message} ({', '.join(tags)})" if tags else error.message


def _setup_hint(status: int, text: str) -> str:
    """Advice, if no other request would fare better."""
    if status < 400:
        return "redirects are not followed, so set OPENAI_BASE_URL to the final address"
    if status in (401, 403, 407) or (status == 400 and re.search("api[ _]key", text, re.I)):
        return "check OPENAI_API_KEY"
    if status == 402 or "insufficient_quota" in text:
        return "the account has no credit left"
    if status in (400, 404, 422) and _NO_SUCH_MODEL.search(text):
        return "check the name after openai:"
    if status in (404, 405, 501):
        return (
            "check the model's name and OPENAI_BASE_URL, which usually ends in /v1; "
            "a `complete` step needs a server that continues raw text"
        )
    return ""


def _seconds(retry_after: str) -> float:
    """The header holds either seconds or a date."""
    if re.fullmatch(r"[0-9]+(?:\.[0-9]+)?", retry_after):
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return mktime_tz(date) - time.time() if date and date[0] <= 9999 else 0
