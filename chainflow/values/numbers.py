"""The one number parser: numbers as people write them, read into exact fractions.

Digits and exponents are bounded, so no text can ask for a number too large to hold.
"""

import re
from collections.abc import Iterator
from decimal import Context, Decimal, Inexact
from fractions import Fraction
from typing import NamedTuple

MAX_DIGITS = 1000
MAX_EXPONENT = 1000
SIGNIFICANT_DIGITS = 15

CURRENCY = r"(?:\\?\$|[€£¥₹])"
"""A pattern for a currency sign."""

_SEPARATOR = r"(?:,\\!|\{,\}|\\,|[,\u2009\u202f])"
DECIMAL = (
    rf"(?:(?:[1-9]\d{{0,2}}(?>{_SEPARATOR}\d{{3}}(?!\d))++|\d++)(?>\.\d++)?+|\.\d++)"
    r"(?>[eE][-+−]?\d++)?+"
)
"""A pattern for an unsigned number in digits, which `parse_decimal` reads."""

SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}

_SIGN = "[-+−–]"
_NUMBER = re.compile(
    rf"""
    (?:(?<![\w)\]%])(?P<sign>{_SIGN}))?
    (?:{CURRENCY}\ ?(?P<inner_sign>{_SIGN})?)?
    (?<![\dA-Za-z_])(?<!\d\.)
    (?:
        (?:(?P<whole>\d++)\ ?)?
        (?:
            \\[dt]?frac\{{(?P<top>{_SIGN}?{DECIMAL})\}}\{{(?P<bottom>{DECIMAL})\}}
          | \\[dt]?frac(?P<short_top>\d)(?P<short_bottom>\d)
          | (?<!/)(?P<over>{DECIMAL})/(?P<under>{DECIMAL})(?!/\d)
        )
      | (?P<plain>{DECIMAL})(?!\.\d)
    )
    (?:\ (?P<scale>{"|".join(SCALES)})\b)?
    (?:\ ?\\?%)?
    """,
    re.VERBOSE,
)
_WHOLE_TEXT_ENDING = re.compile(rf" ?{CURRENCY}?\.?")

_ONES = "zero|one|two|three|four|five|six|seven|eight|nine"
_TEENS = "ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_WORD_VALUES = {word: value for value, word in enumerate(f"{_ONES}|{_TEENS}".split("|"))} | {
    word: 10 * tens for tens, word in enumerate(_TENS.split("|"), start=2)
}
_BELOW_HUNDRED = rf"(?:(?:{_TENS})(?:[- ](?:{_ONES}))?|{_TEENS}|{_ONES})\b"
_SCALE = rf"(?:{'|'.join(SCALES)})\b"
_SPELLED = re.compile(
    rf"\b(?:{_BELOW_HUNDRED}|a(?= {_SCALE}))(?: {_SCALE}(?:(?: and)? {_BELOW_HUNDRED})?){{0,10}}",
    re.IGNORECASE | re.ASCII,
)


class Number(NamedTuple):
    """A number found in a text. The span takes in its sign, currency sign and percent sign."""

    value: Fraction
    start: int
    end: int


def parse_number(text: str) -> Fraction | None:
    """The number that the whole text is, or None. `20%` is 20, and `12,5` is None."""
    text = text.strip()
    match = _NUMBER.match(text)
    if match and _WHOLE_TEXT_ENDING.fullmatch(text, match.end()):
        return _value(match)
    return None


def find_numbers(text: str) -> Iterator[Number]:
    """The numbers that prose writes in digits, in order. The 4 of `A4` is not one."""
    for match in _NUMBER.finditer(text):
        if (value := _value(match)) is not None:
            yield Number(value, *match.span())


def find_spelled_numbers(text: str) -> Iterator[Number]:
    """The whole numbers that prose writes in English words, such as "two hundred and five"."""
    for match in _SPELLED.finditer(text):
        total = group = 0
        for word in re.split("[- ]", match[0].lower()):
            if word == "hundred":
                group = (group or 1) * 100
            elif word in SCALES:
                total, group = total + (group or 1) * SCALES[word], 0
            else:
                group += _WORD_VALUES.get(word, 0)
        yield Number(Fraction(total + group), *match.span())


def parse_decimal(text: str) -> Fraction | None:
    """The value of a match of `DECIMAL`, with or without a sign. None if it is past the limits."""
    plain = re.sub(_SEPARATOR, "", text).replace("−", "-").replace("–", "-").lower()
    digits, _, exponent = plain.partition("e")
    if max(len(digits), len(exponent)) > MAX_DIGITS or abs(int(exponent or 0)) > MAX_EXPONENT:
        return None
    return Fraction(plain)


def format_number(number: Fraction) -> str:
    """A plain decimal: exact if it terminates, and otherwise of 15 significant digits."""
    top, bottom = Decimal(number.numerator), Decimal(number.denominator)
    # A quotient that terminates has no more digits than its two parts have bits.
    exact = Context(prec=number.numerator.bit_length() + number.denominator.bit_length())
    quotient = exact.divide(top, bottom)
    if exact.flags[Inexact]:
        rounded = Context(prec=max(SIGNIFICANT_DIGITS, quotient.adjusted() + 1))
        quotient = rounded.normalize(rounded.divide(top, bottom))
    return f"{quotient:f}"


def _value(match: re.Match[str]) -> Fraction | None:
    top = parse_decimal(match["plain"] or match["top"] or match["short_top"] or match["over"])
    bottom = parse_decimal(match["bottom"] or match["short_bottom"] or match["under"] or "1")
    whole = parse_decimal(match["whole"] or "0")
    if top is None or whole is None or not bottom:
        return None
    size = (whole + top / bottom) * SCALES.get(match["scale"], 1)
    return size if (match["sign"] or match["inner_sign"] or "+") == "+" else -size
