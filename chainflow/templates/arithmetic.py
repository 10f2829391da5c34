"""Jinja's operators, made exact and bounded."""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from chainflow.templates.allowance import pay_ahead
from chainflow.values.exact import MAX_BITS, bits, from_fraction, is_number, to_fraction
from chainflow.values.numbers import parse_number

MAX_REPEAT = 10_000_000

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}


def calculate(sign: str, left: Any, right: Any) -> Any:
    """`left sign right`."""
    apply = OPERATORS[sign]
    if type(left) is int and type(right) is int and sign in "+-":
        return apply(left, right)  # the common case needs no fractions
    if not (is_number(left) and is_number(right)):
        _refuse_surprises(sign, left, right)
        pay_ahead(sign, left)
        return apply(left, right)
    first, second = to_fraction(left), to_fraction(right)
    if second == 0 and sign in ("/", "//", "%"):
        raise ZeroDivisionError("division by zero")
    if sign == "**" and second.denominator != 1:
        return math.pow(left, right)
    if sign == "**" and (bits(first) - 1) * abs(second) > 8 * MAX_BITS:
        raise OverflowError("the power is too large to compute")
    result = from_fraction(Fraction(apply(first, second)))
    if isinstance(result, int) and result.bit_length() > MAX_BITS:
        raise OverflowError("the result is too large")
    return result


def _refuse_surprises(sign: str, left: Any, right: Any) -> None:
    """Python would make "42" * 2 into "4242", and "4" + "2" into "42"."""
    texts = [side for side in (left, right) if isinstance(side, str)]
    if texts and all(parse_number(text) is not None for text in texts):
        raise TypeError(
            f'"{texts[0]}" is text: declare it as a number to calculate with it, or join with ~'
        )
    for repeated, times in ((left, right), (right, left)):
        is_repeat = sign == "*" and isinstance(repeated, Sequence) and isinstance(times, int)
        if is_repeat and len(repeated) * times > MAX_REPEAT:
            raise OverflowError(f"the result would be longer than {MAX_REPEAT:,}")


def round_exactly(value: Any, precision: int = 0, method: str = "common") -> int | float:
    """Round as people do: 2.675 to two places is 2.68, and 2.5 is 3."""
    if not is_number(value):
        raise TypeError(f"only a number can be rounded, not {str(value)[:40]!r}")
    scale = to_fraction(calculate("**", 10, precision))
    scaled = to_fraction(value) * scale
    if method == "common":
        whole = math.floor(abs(scaled) + Fraction(1, 2)) * (-1 if scaled < 0 else 1)
    elif method in ("ceil", "floor"):
        whole = getattr(math, method)(scaled)
    else:
        raise ValueError("the method of rounding is common, ceil or floor")
    return from_fraction(whole / scale)
