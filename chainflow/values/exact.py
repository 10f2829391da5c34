"""Exact arithmetic on values that still look like plain ints and floats.

A float stands for the decimal that it prints as, so 19.99 + 4.99 is 24.98. A result that no
float holds, such as a third, remembers its fraction for the next operation.
"""

import json
import math
import sys
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeGuard

from chainflow.values.numbers import format_number

MAX_BITS = 4096
"""The largest number that arithmetic may reach."""
MAX_DEPTH = 100
"""The most levels of lists and objects inside one another."""

_LARGEST_FLOAT = int(sys.float_info.max)


class _Quotient(float):
    """The nearest float to `fraction`."""

    fraction: Fraction


def is_number(value: object) -> TypeGuard[int | float]:
    """True for an int or a float. Python counts booleans as ints; pipelines do not."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def bits(fraction: Fraction) -> int:
    """The size of a fraction, to hold against `MAX_BITS`."""
    return max(fraction.numerator.bit_length(), fraction.denominator.bit_length())


def to_fraction(number: int | float) -> Fraction:
    """The exact value that a number stands for."""
    if isinstance(number, _Quotient):
        return number.fraction
    return Fraction(number if isinstance(number, int) else Decimal(float.__repr__(number)))


def from_fraction(fraction: Fraction) -> int | float:
    """An int if the fraction is whole, and otherwise a float that keeps the exact value."""
    if fraction.denominator == 1:
        return fraction.numerator
    if abs(fraction.numerator) > fraction.denominator * _LARGEST_FLOAT:
        raise ValueError("the number is too large to hold with its decimals")
    if fraction.denominator.bit_length() > MAX_BITS:
        return float(fraction)  # or a long chain of divisions would slow down without end
    quotient = _Quotient(fraction)
    quotient.fraction = fraction
    return quotient


def to_plain(value: Any, depth: int = 0) -> Any:
    """A copy of `value` made only of JSON's own types. Raises ValueError if there is none."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float | Decimal | Fraction):
        if not math.isfinite(value):
            raise ValueError(f"{value} is not a number that JSON can hold")
        return float(value)
    if depth > MAX_DEPTH:  # which leaves one level for the mapping of inputs or outputs
        raise ValueError(f"the value is nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, Mapping):
        return {to_text(key): to_plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item, depth + 1) for item in value]
    return to_plain(_unpacked(value), depth + 1)


def _unpacked(value: Any) -> Any:
    # Not all by pydantic, which would turn a Decimal inside an object into text.
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if hasattr(value, "tolist"):  # numpy's arrays and scalars
        return value.tolist()
    from pydantic_core import to_jsonable_python  # dates, enums, sets, paths and the like

    return to_jsonable_python(value)


def to_text(value: Any) -> str:
    """A value as a prompt or a person should see it: text as it is, the rest as JSON."""
    if isinstance(value, str):
        return value
    if is_number(value):
        return format_number(to_fraction(value))
    return json.dumps(value, ensure_ascii=False)
