"""Bounds on one validation. Alternatives that refer to each other can take exponential time."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from chainflow.errors import ChainflowError

CHECK_SECONDS = 10.0
"""The time after which the check of one value is given up."""

MAX_VALUES = 200_000
"""The most JSON values in a schema document."""

_deadline = ContextVar("deadline", default=math.inf)


class SchemaLimitError(ChainflowError):
    """A check was given up, so it is unknown whether the value is valid."""


@contextmanager
def time_limit() -> Iterator[None]:
    """Start the clock that `enforce` reads."""
    token = _deadline.set(time.monotonic() + CHECK_SECONDS)
    try:
        yield
    finally:
        _deadline.reset(token)


def enforce() -> None:
    """Raise `SchemaLimitError` if time or stack is running out."""
    if time.monotonic() > _deadline.get():
        raise SchemaLimitError(f"the schema check did not finish within {CHECK_SECONDS:g} s")
    # Catching RecursionError would be too late: the reference resolver's Rust code panics on it.
    try:
        sys._getframe(sys.getrecursionlimit() * 3 // 4)
    except ValueError:
        return
    raise SchemaLimitError("the value and the schema are nested too deeply to check")
