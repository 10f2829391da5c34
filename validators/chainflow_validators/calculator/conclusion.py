"""Catches a conclusion that contradicts the last result of the working.

Writers often take a last step in words, so a conclusion fails only if nothing explains it.
"""

import re
from fractions import Fraction

from chainflow.check import Verdict
from chainflow.values.numbers import find_numbers, find_spelled_numbers, format_number
from chainflow_validators.calculator.claims import Claim
from chainflow_validators.calculator.units import conversions, unit_named

# More text than this after the last result has room for reasoning of its own.
_MAX_CLOSING = 300
_MAX_CLOSING_LINES = 5
_MAX_OTHER_NUMBERS = 1

_MORE_WORKING = re.compile(
    r"[=<>≤≥≈^+*×÷](?<!\*\*)(?!\*)|\\(?!boxed|text|[()\[\]$%])|\b(?:half|halves|twice|doubl|tripl"
    r"|add|subtract|plus|minus|multipl|divid|round|nearest|includ|count|remainder|square|cube|digit"
    r"|check|verif|confirm|match|correct\b(?! answer)|but\b|however|since|because|not?\b|only|least"
    r"|most|next|largest|smallest|greatest|maximum|minimum|convert)",
    re.IGNORECASE,
)


def contradiction(text: str, claims: list[Claim], conclusion: Fraction) -> Verdict | None:
    """A failure, if the conclusion neither is a result of the claims nor follows from the last."""
    last = max(claims, key=lambda claim: claim.right.end)
    closing = text[last.right.end :].removeprefix(">>")
    if last.continues or not last.right.is_number:
        return None
    if len(closing) > _MAX_CLOSING or len(re.findall(r"\S.*", closing)) > _MAX_CLOSING_LINES:
        return None
    result = last.right.value
    results = [claim.right.value for claim in claims]
    mentioned = [*find_numbers(closing), *find_spelled_numbers(closing)]
    others = {number.value for number in mentioned} - {result, conclusion}
    if len(others) > _MAX_OTHER_NUMBERS or _MORE_WORKING.search(closing):
        return None
    if conclusion in results or conclusion == sum(results):
        return None
    if any(_rounds_to(value, conclusion) for value in _restatements(last, closing)):
        return None
    if any(conclusion in _one_step(result, other) for other in others.union(results) - {result}):
        return None
    places = [number for number in mentioned if number.value == conclusion]
    start, end = last.right.start, last.right.end
    if places:
        offset = len(text) - len(closing)
        start, end = offset + places[0].start, offset + places[0].end
    stated = text[last.right.bare[0].start : last.right.bare[-1].end]
    message = f"the working ends at {stated}, but the answer given is {format_number(conclusion)}"
    return Verdict("fail", message, (start, end))


def _restatements(last: Claim, closing: str) -> set[Fraction]:
    """The last result without its sign, as a percentage, and in the other units mentioned."""
    words = last.left.units + last.right.units + re.findall(r"[A-Za-z]+|\$", closing)
    factors = conversions(words) | {Fraction(1)}
    factors |= {
        unit.size for word in words if (unit := unit_named(word)) and unit.family == "count"
    }
    result = last.right.value
    if "%" in closing or "percent" in closing or "%" in last.right.shape or abs(result) < 1:
        factors.add(Fraction(100))
    values = {result * factor for factor in factors} | {result / factor for factor in factors}
    return values | {abs(value) for value in values}


def _rounds_to(value: Fraction, conclusion: Fraction) -> bool:
    """Up or down, at the conclusion's own precision. 0.333 and 1/3 round to each other."""
    places = len(format_number(conclusion).partition(".")[2])
    return abs(value - conclusion) < Fraction(1, 10 ** min(places, 2))


def _one_step(result: Fraction, other: Fraction) -> set[Fraction]:
    quotients = {result / other, other / result} if result and other else set()
    return {result + other, abs(result - other), result * other} | quotients
