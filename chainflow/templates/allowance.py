"""A bound on the work of one evaluation, so that a runaway template ends in an error.

Evaluation never yields, so no timer could stop it. It pays instead for each loop, call and result.
"""

import re
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

T = TypeVar("T")

MAX_ITEMS = 5_000_000
"""Items of lists, turns of loops and operations, all together."""
CHARACTERS_PER_ITEM = 20
ITEMS_PER_CALL = 20

_PADDING = frozenset({"batch", "center", "ljust", "rjust", "slice", "to_bytes", "zfill"})
_INDENTING = frozenset({"expandtabs", "indent", "tojson"})
_FORMATTING = frozenset({"%", "format", "format_map"})
_WIDTH = re.compile(r"(?:%[-+ #]{0,4}|\{\w{0,40}:[^\d{}]{0,4})(?:\d{0,3}\.)?(\d{1,18})")


class _Spent(threading.local):
    items = 0.0


_spent = _Spent()


def renew() -> None:
    """Begin an evaluation on this thread."""
    _spent.items = 0


def paid(result: T) -> T:
    """The result of an operation, once its size is paid for."""
    if isinstance(result, str | bytes):
        spend(1 + len(result) / CHARACTERS_PER_ITEM)
    else:
        spend(1 + len(result) if isinstance(result, list | tuple | dict | range) else 1)
    return result


def pay_ahead(operation: str, subject: Any, *arguments: Any) -> None:
    """Some operations can make a huge result of small arguments, so they pay before they run."""
    if operation in _PADDING or operation in _INDENTING:
        width = max((number for number in arguments if isinstance(number, int)), default=0)
        lines = subject.count("\n") + subject.count("\t") if isinstance(subject, str) else 0
        spend(max(width, 0) * (1 + lines * (operation in _INDENTING)))
    elif not isinstance(subject, str):
        return
    elif operation in _FORMATTING:
        spend(sum(map(int, _WIDTH.findall(subject))))
    elif operation == "replace" and [type(text) for text in arguments[:2]] == [str, str]:
        spend(subject.count(arguments[0]) * len(arguments[1]) / CHARACTERS_PER_ITEM)
    elif operation == "join" and arguments and isinstance(arguments[0], list):
        spend(len(subject) * len(arguments[0]) / CHARACTERS_PER_ITEM)


def paying(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """A filter that pays for what it makes."""
    subject_at = int(hasattr(function, "jinja_pass_arg"))  # Jinja then passes its context first

    @wraps(function)
    def pay(*arguments: Any, **named: Any) -> Any:
        pay_ahead(name, *arguments[subject_at:], *named.values())
        result = function(*arguments, **named)
        return result if result is arguments[subject_at] else paid(result)

    return pay


def spend(items: float) -> None:
    """Raises OverflowError past the allowance."""
    if items > MAX_ITEMS - _spent.items:
        characters = MAX_ITEMS * CHARACTERS_PER_ITEM
        raise OverflowError(f"too much work: over {MAX_ITEMS:,} items or {characters:,} characters")
    _spent.items += items
