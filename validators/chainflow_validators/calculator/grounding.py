"""Checks that every operand comes from a source text or from an earlier result."""

import re
from collections.abc import Iterator
from fractions import Fraction

from chainflow.check import Verdict
from chainflow.values.numbers import find_numbers, find_spelled_numbers, parse_number
from chainflow_validators.calculator.claims import Claim, Side
from chainflow_validators.calculator.slips import runs_on
from chainflow_validators.calculator.tokens import Token
from chainflow_validators.calculator.units import conversions, unit_named

_PARTS = {"half": 2, "halve": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6}
_PARTS |= {"seventh": 7, "eighth": 8, "ninth": 9, "tenth": 10}

_LONG_DECIMAL = 10**6

# What a text implies by its words. A pattern with two parts needs both.
_IMPLIED = {
    (r"twice|doubl\w+|both|couple|pairs?|twins?|round trip|perimeter|triangle|radius",): "2",
    (r"thrice|tripl\w+|triangle",): "3",
    (r"quadrupl\w+|square",): "4",
    (r"another|(?:him|her|my)self|an? (?:\w+ )?(?:more|extra)",): "1",
    (r"dozens?",): "12",
    (r"half an? dozen|half-dozen",): "6",
    (r"half an hour|half[- ]hour",): "30",
    (r"penny|pennies",): "1 0.01 100",
    (r"nickels?",): "5 0.05",
    (r"dimes?",): "10 0.1",
    (r"quarters?",): "25 0.25",
    (r"circle|circular|radius|diameter",): "2 3.14 3.1416 3.14159",
    (r"weekdays?",): "5",
    (r"weekends?",): "2",
    (r"weeks?|weekly", r"nights?|mornings?|evenings?"): "7",
    (r"months?|monthly", r"days?|daily"): "30 31",
    (r"months?|monthly", r"weeks?|weekly"): "4",
    (r"years?|yearly|annual\w*", r"days?|daily"): "365",
    (r"years?|yearly|annual\w*", r"weeks?|weekly"): "52",
}


def ungrounded(text: str, claims: list[Claim], source: str) -> Verdict | None:
    """A failure at the first operand that has no origin."""
    known = _known_numbers(source)
    rewritten = None
    for claim in claims:
        # A side that only rewrites the one before it, as in `2 * 3 + 4 = 6 + 4`, adds no operand.
        if claim.left is not rewritten:
            working = claim.right if claim.left.is_number else claim.left
            for number in _strangers(working, known):
                written = text[number.start : number.end]
                message = f"{written} is neither given nor the result of an earlier step"
                return Verdict("fail", message, (number.start, number.end))
        rewritten = None if runs_on(claim) else claim.right
        known.add(abs(claim.left.value))
        if claim.right.is_number:
            known |= {abs(claim.right.value), claim.right.numbers[0].value}
        elif rewritten is None:
            known.add(claim.right.numbers[0].value)
    return None


def _strangers(side: Side, known: set[Fraction]) -> Iterator[Token]:
    """The side's numbers that are not known, alone or as half of a known fraction."""
    excused: set[int] = set()
    tokens = side.bare
    for first, second, third in zip(tokens, tokens[1:], tokens[2:], strict=False):
        top, is_fraction = (second, True) if first.kind == "frac" else (first, second.kind == "/")
        if is_fraction and 0 < top.value < third.value and top.value / third.value in known:
            excused |= {top.start, third.start}
        if first.kind == "^":
            excused.add(second.start)
    for number in side.numbers:
        if number.value not in known and number.start not in excused:
            yield number


def _known_numbers(source: str) -> set[Fraction]:
    source = source.lower()
    numbers = [*find_numbers(source), *find_spelled_numbers(source)]
    known = {abs(number.value) for number in numbers}
    # The parts of "3/4", "1.5 million" and "A4" are there to be used too.
    parts = re.findall(r"(?<![\d.])(?<!\d,)\d++(?>\.\d++)?+(?!,\d{3})", source)
    known |= {value for part in parts if (value := parse_number(part)) is not None}
    for number in numbers:
        known |= _rescaled(abs(number.value), source[number.end - 1 : number.end + 12])
    words = re.findall(r"[a-z]+|[$¢]", source)
    known |= conversions([word for word in words if len(word) > 1 or not word.isalpha()])
    for parts_in_whole in {_PARTS.get(word.removesuffix("s")) for word in words}:
        if parts_in_whole:
            known |= {Fraction(1), Fraction(parts_in_whole), Fraction(1, parts_in_whole)}
    for patterns, implied in _IMPLIED.items():
        if all(re.search(rf"\b(?:{pattern})\b", source) for pattern in patterns):
            known.update(map(Fraction, implied.split()))
    if re.search(r"%|percent", source):
        known |= {Fraction(1), Fraction(100)}
    if re.search(r"\b(?:average|mean)\b", source):
        known.update(map(Fraction, range(2, len(numbers) + 1)))
    return known


def _rescaled(value: Fraction, ending: str) -> set[Fraction]:
    """Other ways to write an amount, given its last character and the text after that."""
    if re.match(r"%|. percent", ending):
        return {value / 100, 1 + value / 100, 1 - value / 100, 100 + value, 100 - value}
    if re.match(r". and a half", ending):
        return {value + Fraction(1, 2)}
    if value.denominator > _LONG_DECIMAL:  # 0.16666666666666666 is also 1/6 and 0.17.
        return {value.limit_denominator(1000), *(round(value, places) for places in range(2, 7))}
    word = match[1] if (match := re.match(r".[ -]([a-z]+)", ending)) else ""
    if parts_in_whole := _PARTS.get(word.removesuffix("s")):
        return {value / parts_in_whole}
    unit = unit_named(word)
    if unit and unit.family == "count":
        return {value * unit.size}
    return {value / 100} if word in ("cent", "cents") else set()
