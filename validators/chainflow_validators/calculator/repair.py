"""Writes the right result into a reply while the model is still writing it."""

import re
from collections import Counter
from fractions import Fraction

from chainflow.check import Repair
from chainflow.values.numbers import CURRENCY, format_number
from chainflow_validators.calculator.claims import Side, find_claims
from chainflow_validators.calculator.slips import Slip, decimals, find_slip

# Until its clause ends, a result can still grow: `= 6 hours + 2 hours`, `= 3, remainder 1`.
# A full stop after a digit may be a decimal point, and one after a short word an abbreviation.
_CHECKPOINT = re.compile(
    r"\n|\.\s(?=[^-+*/×=])|(?<=\d\.)\s|[!?;]\s|(?<=[a-z]{4})[.!]|\\\]|>>|, (?:so|then)\s"
)
_LONGEST_CHECKPOINT = len(", then ")
_RELATION = re.compile(r"[=≈]|approx|equal|\bis\b")
_DIGIT = re.compile(r"\d")

# A claim may begin in an earlier sentence or line. This much is read again for its sake.
_CONTEXT = 300
_MAX_EXACT_DECIMALS = 6
_SHOWN_DIGITS = 3


class Repairer:
    """Watches one reply. Between checkpoints it looks only at the few newest characters."""

    def __init__(self) -> None:
        self._searched = 0
        self._judged = 0
        self._repairs_at: Counter[int] = Counter()

    def __call__(self, text: str, finished: bool) -> Repair | None:
        end = len(text) if finished else self._newest_checkpoint(text)
        if end is None:
            return None
        start, self._judged = self._judged, end
        if not _DIGIT.search(text, start, end):
            return None
        repair = self._first_repair(text, start, end)
        if repair:
            self._searched = self._judged = repair.start
        return repair

    def _newest_checkpoint(self, text: str) -> int | None:
        start = max(self._judged, self._searched - _LONGEST_CHECKPOINT)
        self._searched = len(text)
        ends = [match.end() for match in _CHECKPOINT.finditer(text, start)]
        return ends[-1] if ends else None

    def _first_repair(self, text: str, start: int, end: int) -> Repair | None:
        offset = _context_start(text, start)
        window = text[offset:end]
        if not _RELATION.search(window):
            return None
        for claim in find_claims(window):
            stated = claim.right
            if offset + stated.end <= start or not (slip := find_slip(claim)):
                continue
            if not (written := _right_result(slip, window)):
                continue
            first, last = (offset + position for position in _result_span(stated))
            self._repairs_at[first] += 1
            if self._repairs_at[first] == 1:
                return Repair(first, last, written, slip.describe(window))
            if self._repairs_at[first] == 2:
                # The model added digits to the first repair, so this one closes the clause too.
                return Repair(first, end, written + text[last:end], slip.describe(window))
        return None


def _context_start(text: str, position: int) -> int:
    """The start of a line or a sentence some way before the position."""
    if position <= _CONTEXT:
        return 0
    limit = position - _CONTEXT
    return (
        max(text.rfind(ending, max(0, limit - 10 * _CONTEXT), limit) for ending in ("\n", ". ")) + 1
    )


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
    """Exact if that is short. Otherwise two decimals, or more where a small value needs them."""
    if (value * 10**_MAX_EXACT_DECIMALS).denominator == 1:
        return format_number(value)
    places = 2
    while value * 10**places < (1 if money else 10 ** (_SHOWN_DIGITS - 1)):
        places += 1
    whole, _, fraction = format_number(round(value, places)).partition(".")
    return f"{whole}.{fraction.ljust(places, '0')}"
