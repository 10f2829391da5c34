"""When two answers are the same answer. Votes and checks share this one rule."""

import re
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

from chainflow.values.exact import from_fraction, is_number
from chainflow.values.numbers import parse_number
from chainflow.values.types import Boolean, ValueType

_IDENTIFIER = re.compile(r"0\d")  # 007 names something; it is not the number 7
_UNIT = re.compile(r"[%¢£¥\u20a0-\u20cf]")  # not $, which LaTeX also puts around any number


def answer_key(value: Any) -> Hashable:
    """A key that is equal for equal answers.

    Numbers compare by value, also when the whole answer is a number written as text. Text
    ignores case, spacing and a closing full stop. Objects ignore the order of their keys.
    """
    if isinstance(value, str) and not _IDENTIFIER.match(value.strip()):
        number = parse_number(value)
        if number is not None:
            with suppress(ValueError):  # one too large to hold compares as text
                amount, units = from_fraction(number), "".join(_UNIT.findall(value))
                return (units, amount) if units else amount
    return _key(value)


def matches_gold(value: Any, gold: Any) -> bool:
    if isinstance(gold, str) and isinstance(value, bool | list | dict):
        with suppress(ValueError):  # a CSV cell is text, and no declared type has read it
            gold = (Boolean() if isinstance(value, bool) else ValueType()).parse(gold)
    return answer_key(value) == answer_key(gold)


def _key(value: Any) -> Hashable:
    if isinstance(value, str):
        return " ".join(value.casefold().split()).removesuffix(".")
    if is_number(value):
        return value
    if isinstance(value, dict):
        return frozenset((key, _key(item)) for key, item in value.items())
    if isinstance(value, list):
        return ("list", *map(_key, value))
    return (value,)  # wrapped, because True == 1
