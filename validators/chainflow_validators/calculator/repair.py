"""Writes the right result into a reply while the model is still writing it."""

import re
from collections import Counter
from fractions import Fraction

from chainflow.check import Repair
from chainflow.values.numbers import CURRENCY, format_number
from chainflow_validators.calculator.claims import Side, find_claims
from chainflow_validators.calculator.slips import Slip, decimals, find_slip
from chainflow_validators.calculator.tokens import ANNOTATION

# Until its clause ends, a result can still grow: `= 6 hours + 2 hours`, `= 3, remainder 1`.
# A full stop after a digit may be a decimal point, and one after a short word an abbreviation.
_CLAUSE_END = r"\n|(?<=\d)\.\s|\.\s(?=[^-+*/×=])|(?<=[a-z]{4})[.!]|[!?;]\s|\\\]|, (?:so|then)\s"
_CHECKPOINT = re.compile(rf"(?P<clause>{_CLAUSE_END})|>>")
_LONGEST_CHECKPOINT = len(", then ")
_LONGEST_ANNOTATION = 1000  # a longer one waits for the end of its clause
_RESULT = re.compile(r"(?:[=≈]|approx|equals|equal to|\bis )[^\d.]{0,30}\.?\d")
_DIGIT = re.compile(r"\d")

_MAX_EXACT_DECIMALS = 6
_SHOWN_DIGITS = 3


class Repairer:
    """Watches one reply. Between checkpoints it looks only at the few newest characters."""

    def __init__(self) -> None:
        self._searched = 0
        self._clause = 0
        """Where the clause that is being written starts."""
        self._context = 0
        """Where the last clause with a number starts, since a claim may carry on from there."""
        self._repairs_at: Counter[int] = Counter()

    def __call__(self, text: str, finished: bool) -> Repair | None:
        start = max(self._clause, self._searched - _LONGEST_CHECKPOINT)
        searched, self._searched = self._searched, len(text)
        for checkpoint in _CHECKPOINT.finditer(text, start):
            end = checkpoint.end()
            if checkpoint["clause"]:
                repair = self._end_clause(text, end)
            elif end > searched:
                repair = self._end_annotation(text, end)
            else:
                continue
            if repair:
                return repair
        return self._end_clause(text, len(text)) if finished else None

    def _end_annotation(self, text: str, end: int) -> Repair | None:
        opening = text.rfind("<<", max(self._clause, end - _LONGEST_ANNOTATION), end)
        is_open = opening >= 0 and ANNOTATION.fullmatch(text, opening, end)
        return self._first_repair(text, opening, end) if is_open else None

    def _end_clause(self, text: str, end: int) -> Repair | None:
        has_result = _RESULT.search(text, self._clause, end)
        if has_result and (repair := self._first_repair(text, self._context, end)):
            return repair
        if _DIGIT.search(text, self._clause, end):
            self._context = self._clause
        self._clause = end
        return None

    def _first_repair(self, text: str, start: int, end: int) -> Repair | None:
        window = text[start:end]
        for claim in find_claims(window):
            slip = find_slip(claim) if start + claim.right.end > self._clause else None
            if not slip or not (written := _right_result(slip, window)):
                continue
            first, last = (start + position for position in _result_span(claim.right))
            self._searched = first
            self._repairs_at[first] += 1
            if self._repairs_at[first] == 1:
                return Repair(first, last, written, slip.describe(window))
            if self._repairs_at[first] == 2:
                # The model added digits to the first repair, so this one closes the clause too.
                return Repair(first, end, written + text[last:end], slip.describe(window))
        return None


def _result_span(stated: Side) -> tuple[int, int]:
    if "frac" in stated.shape:
        closers = [token for token in stated.tokens if token.start >= stated.bare[-1].end]
        return stated.bare[0].start, closers[0].end
    return stated.bare[0].start, stated.bare[-1].end


def _right_result(slip: Slip, text: str) -> str | None:
    """The right value in the style of the stated one. None if no single number is right."""
    stated, value = slip.claim.right, slip.value
    if (
        not slip.certain
        or slip.claim.left.is_number
        or not (stated.is_number or stated.is_fraction)
    ):
        return None
    sign = "-" if value < 0 else ""
    if stated.is_fraction and value.denominator > 1:
        if "sqrt" in slip.claim.left.shape:
            return None
        top, bottom = abs(value.numerator), value.denominator
        return sign + (
            rf"\frac{{{top}}}{{{bottom}}}" if "frac" in stated.shape else f"{top}/{bottom}"
        )
    number = stated.numbers[0]
    currency = match[0] if (match := re.match(CURRENCY, number.text)) else ""
    whole, _, fraction = _decimal(abs(value), money=bool(currency)).partition(".")
    if currency and (fraction or decimals(number)):
        fraction = fraction.ljust(2, "0")
    if separator := re.search(r"\{,\}|,", number.text):
        whole = f"{int(whole):,}".replace(",", separator[0])
    percent = text[number.end : stated.bare[-1].end] if stated.is_number else ""
    return f"{sign}{currency}{whole}{'.' if fraction else ''}{fraction}{percent}"


def _decimal(value: Fraction, *, money: bool) -> str:
    """Exact if that is short. Otherwise cents or four decimals, and more for a small value."""
    if (value * 10**_MAX_EXACT_DECIMALS).denominator == 1:
        return format_number(value)
    places = 2 if money else 4
    while value * 10**places < (1 if money else 10 ** (_SHOWN_DIGITS - 1)):
        places += 1
    whole, _, fraction = format_number(round(value, places)).partition(".")
    return f"{whole}.{fraction.ljust(places, '0')}"
