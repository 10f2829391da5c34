"""The filters and functions that chainflow adds to Jinja, or replaces."""

import json
import re
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from jinja2 import Undefined
from jinja2.filters import make_attrgetter
from jinja2.sandbox import safe_range
from jinja2.utils import Namespace

from chainflow.templates.allowance import paid, pay_ahead
from chainflow.templates.arithmetic import calculate, round_exactly
from chainflow.templates.environment import ENVIRONMENT, as_data, as_text
from chainflow.values.exact import from_fraction, is_number, to_fraction
from chainflow.values.types import Number

_NOT_SPACE = re.compile(r"\S")
_BREAKS = (("\n\n",), ("\n", ". ", "! ", "? ", "。"), (" ",))


def chunks(text: str, size: int) -> list[str]:
    """Split text into pieces of at most `size` characters, at paragraphs or sentences if it can."""
    if not isinstance(size, int) or size < 1:
        raise ValueError("the size of a chunk is a whole number of characters, from 1")
    text = as_text(text)
    pieces, start = [], 0
    while word := _NOT_SPACE.search(text, start):
        start = word.start()
        window = text[start : start + size + 1]  # one more, to see a space just past the end
        length = len(window) if len(window) <= size else _best_break(window, size)
        pieces.append(window[:length].strip())
        start += length
    return pieces


def _best_break(window: str, size: int) -> int:
    for marks in _BREAKS:
        ends = [at + len(mark.rstrip()) for mark in marks if (at := window.rfind(mark)) >= 0]
        shortest = 1 if marks == (" ",) else max(1, size // 3)
        if usable := [end for end in ends if shortest <= end <= size]:
            return max(usable)
    return size


def _pluck(items: Iterable[Any], attribute: str | int | None) -> Iterable[Any]:
    return items if attribute is None else map(make_attrgetter(ENVIRONMENT, attribute), items)


def _sum(items: Iterable[Any], attribute: str | int | None = None, start: Any = 0) -> Any:
    values = list(_pluck(items, attribute))
    if all(isinstance(value, list) for value in (start, *values)):  # in one go, not quadratically
        return [item for value in (start, *values) for item in paid(value)]
    for value in values:
        start = paid(calculate("+", start, value))
    return start


def _join(items: Iterable[Any], d: str = "", attribute: str | int | None = None) -> str:
    texts = [as_text(item) for item in _pluck(items, attribute)]
    pay_ahead("join", d, texts)
    return d.join(texts)


def _abs(value: Any) -> Any:
    return from_fraction(abs(to_fraction(value))) if is_number(value) else abs(as_data(value))


def _float(value: Any, default: Any = None) -> Any:
    """Jinja's own gives 0 for text that it cannot read, "1,440" included."""
    try:
        return int(value) if isinstance(value, bool) else Number().accept(as_data(value))
    except ValueError:
        if default is None:
            raise
        return default


def _int(value: Any, default: Any = None) -> int:
    return int(_float(value, default))


def _strict(function: Callable[..., Any]) -> Callable[..., Any]:
    """Jinja lets some filters and tests take an undefined value, which would hide a skip."""

    @wraps(function)
    def strict(*arguments: Any, **named: Any) -> Any:
        for argument in arguments:
            if isinstance(argument, Undefined):
                argument._fail_with_undefined_error()
        return function(*arguments, **named)

    return strict


def _tojson(value: Any, indent: int | None = None) -> str:
    """Jinja's own escapes for HTML, which a model should not have to read."""
    return json.dumps(as_data(value), ensure_ascii=False, indent=indent)


def _on_text(function: Callable[..., Any]) -> Callable[..., Any]:
    """Jinja's filters of text would see Python's repr of a list or an object."""

    @wraps(function)
    def on_text(*arguments: Any, **named: Any) -> Any:
        texts = (as_text(a) if isinstance(a, list | dict) else a for a in arguments)
        return function(*texts, **named)

    return on_text


def _default(value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    """Also for null, which is what an optional input or field is when it is left out."""
    is_absent = isinstance(value, Undefined) or value is None or (boolean and not value)
    return default_value if is_absent else value


_OF_TEXT = ("capitalize", "format", "indent", "lower", "replace", "trim", "truncate", "upper")

FILTERS: dict[str, Callable[..., Any]] = {
    **{name: _on_text(ENVIRONMENT.filters[name]) for name in _OF_TEXT},
    "d": _default,
    "default": _default,
    "abs": _abs,
    "chunks": chunks,
    "float": _float,
    "int": _int,
    "items": _strict(ENVIRONMENT.filters["items"]),
    "join": _join,
    "round": _strict(round_exactly),
    "string": as_text,
    "sum": _sum,
    "tojson": _tojson,
}

TESTS = {
    name: _strict(test)  # type: ignore[arg-type]
    for name, test in ENVIRONMENT.tests.items()
    if name not in ("defined", "undefined")
} | {"divisibleby": lambda value, num: calculate("%", value, num) == 0}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": _abs,
    "dict": dict,
    "len": len,
    "max": max,
    "min": min,
    "namespace": Namespace,
    "range": safe_range,
    "round": _strict(round_exactly),
    "sum": _sum,
    "zip": zip,
}
