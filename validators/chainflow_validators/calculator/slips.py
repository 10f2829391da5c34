"""Decides whether a claim is false. It is only if no fair reading of it is true."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction

from chainflow.values.numbers import format_number
from chainflow_validators.calculator.arithmetic import evaluate
from chainflow_validators.calculator.claims import Claim, Side
from chainflow_validators.calculator.tokens import Token
from chainflow_validators.calculator.units import conversions, size_of, unit_named

_ROOT_ERROR = Fraction(1, 10**30)
_FLOAT_ERROR = Fraction(1, 2**52)
_ROUGH_ERROR = Fraction(1, 100)
_ROUNDING_ERROR = Fraction(1, 8)
_MAX_QUOTED = 80
_MAX_SHOWN_DECIMALS = 8

_WHOLE_NUMBERS = re.compile(
    r"remain|quotient|left ?over|\bround|\b(?:whole|full|complete|approx\w*|rem|[rR] ?\d+)\b"
    r"|with \d"
)


@dataclass(frozen=True)
class Slip:
    """A false claim."""

    claim: Claim
    value: Fraction
    """What the left side comes to, in the units of the right side."""
    certain: bool
    """False if another reading of the units gives another value."""

    def describe(self, text: str) -> str:
        left, right = self.claim.left, self.claim.right
        working = _quote(left, text, left.tokens[-1].units_end)
        if left.is_number:
            return f"{_quote(right, text)} is {_shown(right.value)}, not {working}"
        stem = f"{working} is {_shown(self.value)}"
        if right.is_number or right.is_fraction:
            return f"{stem}{'%' if right.shape.endswith('%') else ''}, not {_quote(right, text)}"
        rewritten = _quote(right, text, right.tokens[-1].units_end)
        return f"{stem}, but {rewritten} is {_shown(right.value)}"


def find_slip(claim: Claim) -> Slip | None:
    """What is wrong with the claim, if anything."""
    left, right = claim.left, claim.right
    if left.value == right.value or runs_on(claim):
        return None
    literal = _literal_readings(left, right)
    converted = _converted_reading(left, right)
    readings = literal if converted is None else [*literal, converted]
    if any(_agrees(value, claim) for value in readings):
        return None
    if converted is None or not _mixes_units(left.units + right.units):
        return Slip(claim, literal[0], certain=True)
    if _mixes_units(left.units) and not set(left.shape) & set("*/"):
        return Slip(claim, converted, certain=all(number.units for number in left.numbers))
    return Slip(claim, literal[0], certain=converted == literal[0])


def decimals(number: Token) -> int:
    """How many decimal places the number is written with."""
    written = re.search(r"\.(\d+)", number.text)
    return len(written[1]) if written else 0


def runs_on(claim: Claim) -> bool:
    """`2 + 3 = 5 + 4 = 9` carries a result into the next step."""
    first = claim.right.tokens[0]
    if not claim.continues or claim.right.is_number or claim.left.value == claim.right.value:
        return False
    if first.kind == "-":
        return claim.left.value == -claim.right.tokens[1].value != 0
    error = abs(claim.left.value - first.value)
    rounded = decimals(first) > 0 and error < Fraction(1, 10 ** decimals(first))
    return first.kind == "number" and (error == 0 or rounded)


def _literal_readings(left: Side, right: Side) -> list[Fraction]:
    """The left side's values, as written. Percent signs come and go: `0.2 * 100 = 20%`."""
    if right.is_number and right.shape.endswith("%"):
        scaled = "%" not in left.shape and (abs(left.value) > 2 or _has_hundred(left))
        readings = [left.value, left.value * 100]
        return readings if scaled else readings[::-1]
    if "%" in right.shape or ("%" in left.shape and not set(left.shape) & set("*/")):
        return [left.value, left.value * 100, left.value / 100]
    return [left.value]


def _has_hundred(side: Side) -> bool:
    return any(number.value == 100 for number in side.numbers)


def _converted_reading(left: Side, right: Side) -> Fraction | None:
    """The left side's value if units count, as in `2 hours + 30 minutes = 150 minutes`."""
    if not (left.units or right.units):
        return None
    value = evaluate(left.tokens, {}, converted=True)
    if value is None:
        return None
    if right.is_number:
        return value / size_of(right.bare[-1].units)
    stated = evaluate(right.tokens, {}, converted=True)
    return value * right.value / stated if stated else None


def _mixes_units(words: list[str]) -> bool:
    scaled = any(unit.family == "count" for word in words if (unit := unit_named(word)))
    return scaled or bool(conversions(words))


def _agrees(value: Fraction, claim: Claim) -> bool:
    left, right = claim.left, claim.right
    stated = right.value * (100 if right.is_number and right.shape.endswith("%") else 1)
    error = abs(value - stated)
    slack = _ROUGH_ERROR if claim.rough else _ROOT_ERROR * ("sqrt" in left.shape + right.shape)
    if error <= abs(value) * (slack + _operand_error(left)):
        return True
    if right.is_number:
        return _is_rounding(value, stated, claim)
    # `10 / 3 * 2 = 3.33 * 2` rounds on the way.
    places = 1 if "^" in right.shape else 2
    rounds = any(decimals(number) >= places for number in right.numbers)
    return rounds and _can_need_rounding(left) and error <= abs(value) * _ROUGH_ERROR


def _operand_error(side: Side) -> Fraction:
    """The relative error from operands that look rounded themselves, such as 0.33 or 1.1049."""
    return sum(
        (
            1 / (number.value * 10 ** decimals(number))
            for number in side.numbers
            if re.search(r"\.(?:\d{3,}[1-9]|\d?(?:33|66|67))$", number.text)
            and "$" not in number.units
            and "*" in side.shape
        ),
        Fraction(0),
    )


def _can_need_rounding(side: Side) -> bool:
    return any(operation in side.shape for operation in ("/", "frac", "^", "sqrt"))


def _is_rounding(value: Fraction, stated: Fraction, claim: Claim) -> bool:
    """Whether the stated number is the value at the precision that it is written with."""
    number = claim.right.numbers[0]
    step = Fraction(1, 10 ** decimals(number))
    error = abs(value - stated)
    if claim.after.startswith("!") and 0 < stated <= 20 and value == math.factorial(int(stated)):
        return True
    if "e" in number.text.lower():
        return error <= abs(value) * _ROUGH_ERROR
    if decimals(number) >= 12 and error <= abs(value) * _FLOAT_ERROR:  # 2.7083333333333335
        return True
    if claim.rough and step == 1 and stated:  # "≈ 400" keeps one digit.
        digits = format_number(stated)
        return error < 1 or 2 * error <= 10 ** (len(digits) - len(digits.rstrip("0")))
    if error >= step:
        return False
    if claim.rough or step <= Fraction(1, 100) or _WHOLE_NUMBERS.search(claim.after):
        return True
    only_adds = not set(claim.left.shape) - set("n+-")
    if only_adds or error > abs(value) * _ROUNDING_ERROR:
        return False
    # A whole number is the nearest one, or else cut from a long decimal: `2/3 = 66%`.
    is_cut = stated < value and (value * 100).denominator > 1 and error <= value * _ROUGH_ERROR
    return step < 1 or 2 * error < 1 or is_cut


def _shown(value: Fraction) -> str:
    """Exact if that is short, and otherwise rounded."""
    exact = format_number(value)
    fraction = exact.partition(".")[2]
    if len(fraction) <= _MAX_SHOWN_DECIMALS:
        return exact
    zeros = len(fraction) - len(fraction.lstrip("0")) if abs(value) < 1 else 0
    return f"about {format_number(round(value, zeros + 4))}"


def _quote(side: Side, text: str, end: int = 0) -> str:
    quoted = " ".join(text[side.start : max(side.end, end)].split())
    quoted += "}" * (quoted.count("{") - quoted.count("}"))
    half = _MAX_QUOTED // 2
    return quoted if len(quoted) <= _MAX_QUOTED else f"{quoted[:half]} ... {quoted[-half:]}"
