"""The arithmetic in one attempt's text: its numbers, its sums, and what it concludes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from chainflow.diagnosis.record import Work
from chainflow.values.answers import stated_number
from chainflow.values.exact import to_text
from chainflow.values.numbers import CURRENCY, DECIMAL, find_numbers
from chainflow_validators.calculator.claims import Claim, Side, find_claims
from chainflow_validators.calculator.slips import find_slip

Numbers = set[Fraction]

# The calculator reads only equations, since a false alarm there fails a good row. Here the row is
# known to be wrong, so sums that are told in words count too.
_A, _B, _C = (rf"{CURRENCY}?(?P<{name}>-?{DECIMAL})" for name in "abc")
_ALONE = r"(?!%|/| ?[-+*/×x=] ?\W?\d)"
_GIVES = (
    r"(?: [a-z]+)?,? (?:gives|leaves|makes|yields|results in|is|equals|(?:we|you|to) get)"
    rf"(?: us| you)?(?: with| a total of)? {_C}{_ALONE}"
)
_IN_WORDS = [
    (re.compile(pattern, re.IGNORECASE), equation)
    for pattern, equation in {
        rf"\badd(?:ing)? {_B}(?: [a-z]+)? (?:to|and) {_A}{_GIVES}": r"\g<a> + \g<b> = \g<c>",
        rf"\b(?:subtract(?:ing)?|tak(?:e|ing)(?: away)?) {_B}(?: [a-z]+)? from {_A}{_GIVES}": (
            r"\g<a> - \g<b> = \g<c>"
        ),
        rf"\bmultiply(?:ing)? {_A}(?: [a-z]+)? (?:by|and) {_B}{_GIVES}": r"\g<a> * \g<b> = \g<c>",
        rf"\bdivid(?:e|ing) {_A}(?: [a-z]+)? by {_B}{_GIVES}": r"\g<a> / \g<b> = \g<c>",
        rf"\bsum of {_A} and {_B}{_GIVES}": r"\g<a> + \g<b> = \g<c>",
        rf"\bproduct of {_A} and {_B}{_GIVES}": r"\g<a> * \g<b> = \g<c>",
        rf"\b(?:is|are|to|of|has|have) {_C}(?: [a-z]+)? \({_A} ?(?P<op>[-+*/×÷]) ?{_B}\)": (
            r"\g<a> \g<op> \g<b> = \g<c>"
        ),
    }.items()
]


def numbers_in(text: str) -> Numbers:
    """Without signs: a loss of 5 in one step is -5 in the next."""
    return {abs(number.value) for number in find_numbers(text)}


@dataclass(frozen=True)
class Sum:
    """One calculation that a text states."""

    span: tuple[int, int]
    operands: Numbers
    results: Numbers
    slip: str | None
    """What is wrong with it, if anything."""
    true_result: Fraction

    @classmethod
    def of(cls, claim: Claim, text: str, span: tuple[int, int]) -> "Sum":
        working, result = claim.left, claim.right
        if working.is_number:  # as in 408 = 17 * 24
            working, result = result, working
        slip = find_slip(claim)
        results = {abs(result.value), *_written(result)}
        described = slip.describe(text) if slip else None
        return cls(span, _written(working), results, described, abs(working.value))


def _written(side: Side) -> Numbers:
    return {abs(token.value) for token in side.numbers}


def _sums_in_words(text: str) -> Iterator[Sum]:
    for pattern, form in _IN_WORDS:
        for match in pattern.finditer(text):
            equation = match.expand(form)
            yield from (Sum.of(claim, equation, match.span()) for claim in find_claims(equation))


class Working:
    def __init__(self, work: Work) -> None:
        self.work = work
        self.is_prose = work.value is None or work.value == work.text

    @cached_property
    def claims(self) -> list[Claim]:
        return list(find_claims(self.work.text))

    @cached_property
    def sums(self) -> list[Sum]:
        text = self.work.text
        sums = (Sum.of(claim, text, (claim.left.start, claim.right.end)) for claim in self.claims)
        return sorted([*sums, *_sums_in_words(text)], key=lambda found: found.span)

    @cached_property
    def results(self) -> Numbers:
        return set().union(*(found.results for found in self.sums))

    @cached_property
    def numbers(self) -> Numbers:
        return numbers_in(self.work.text) | self.results

    @cached_property
    def conclusions(self) -> Numbers:
        if not self.is_prose:
            return numbers_in(to_text(self.work.value))
        if not self.sums:
            return self.numbers
        stated = stated_number(self.work.text)
        return self.sums[-1].results if stated is None else {abs(stated)}

    @cached_property
    def offered(self) -> Numbers:
        """What a later step may pick up: the conclusion, or a result that prose leaves unused."""
        operands = (found.operands for found in self.sums)
        return self.conclusions | (self.results.difference(*operands) if self.is_prose else set())

    @cached_property
    def prompt(self) -> str:
        call = self.work.call
        if call is None:
            return ""
        return "\n".join(message.content for message in call.messages or ()) or call.reply.prompt
