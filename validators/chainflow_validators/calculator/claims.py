"""Finds the arithmetic claims of a text: two sides of an equals sign that can both be worked out.

A side counts only if it is surely all of what the writer meant. Anything else is left alone.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from chainflow_validators.calculator.arithmetic import evaluate
from chainflow_validators.calculator.formulas import formulas
from chainflow_validators.calculator.tokens import RELATIONS, Token, sentences
from chainflow_validators.calculator.units import unit_named

_NEARBY = 60

# The sentence works in another arithmetic, or does not assert its equation.
_NOT_ASSERTED = re.compile(
    r"\b(?:[pb]?mod(?:ulo)?|equiv|base[- ]\$?\d+|binary|octal|hexadecimal|whether"
    r"|contradict\w+|(?:is|was|be)(?: \w+ly)? (?:false|untrue|incorrect|wrong|impossible|absurd)"
    r"|(?:not|n't) (?:true|correct|possible|valid|hold))\b|≡",
    re.IGNORECASE,
)
# Words that belong to the left side: "twice 3 + 4", "Day 1 + 5".
_OPERATES_ON = re.compile(
    r"(?:\b(?:twice|double|triple|half|than|negative|times|root|squared?|cubed?"
    r"|(?:half|thirds?|quarters?|(?:four|fif|six|seven|eigh|nin|ten)ths?|root|square|cube|average"
    r"|mean|remainder|digits?|floor|ceiling|part|reciprocal|inverse|absolute value) of(?: the)?"
    r"|(?:multiply|divide|add|subtract)(?:ing)? (?:\S+ ){1,3}(?:by|to|from))[ $\\(]+"
    r"|\b(?<!per )(?<!each )(?<!a )(?<!the )"
    r"(?:day|week|month|year|step|pages?|case|grade|option|item|question|problem|level) )$",
    re.IGNORECASE,
)
# "is" states a result only if the formula is its subject, unlike in "the last digit of 2^10 is 4".
_PREPOSITION = re.compile(r"\b(?:of|in|by|to|for|from|with|at|on|than|into|and)[ $\\(]+$")
# Words that make the right side something other than the result.
_GOES_ON = re.compile(
    r"[ $\\)]*+(?:(?:more|less|fewer|greater|away|short) (?:than|from|of) [$\\(]*\d|times as"
    r"|squared|cubed|raised|to the (?:power|\d)|out of|halves|thirds?\b"
    r"|(?<=\d)ths?\b|(?:four|fif|six|seven|eigh|nin|ten|hundred)ths\b|and (?:a half|\d+/\d))"
)
# "2 hours and 30 minutes" is one amount, of which a side may hold only a part.
_LARGER_UNIT = re.compile(r"\d ([a-z]+),? (?:and )?$")
_SMALLER_UNIT = re.compile(r"[ a-z]+?,? (?:and )?\d+ ([a-z]+)")


@dataclass(frozen=True)
class Side:
    """One side of an equation."""

    tokens: list[Token]
    value: Fraction

    @property
    def start(self) -> int:
        return self.tokens[0].start

    @property
    def end(self) -> int:
        return self.tokens[-1].end

    @cached_property
    def bare(self) -> list[Token]:
        """The tokens without brackets."""
        return [token for token in self.tokens if token.kind not in "()"]

    @cached_property
    def shape(self) -> str:
        """The bare tokens as a pattern, with `n` for a number: "-n", "n*n", "fracnn"."""
        return "".join("n" if token.kind == "number" else token.kind for token in self.bare)

    @property
    def is_number(self) -> bool:
        return self.shape in ("n", "-n", "n%", "-n%")

    @property
    def is_fraction(self) -> bool:
        """Whether it is one fraction, which may be a value as well as a division."""
        if self.shape in ("n/n", "-n/n"):
            return self.bare[-2].text == "/" and self.bare[-2].end == self.bare[-1].start
        return self.shape in ("fracnn", "-fracnn", "frac-nn")

    @property
    def numbers(self) -> list[Token]:
        return [token for token in self.tokens if token.kind == "number"]

    @cached_property
    def units(self) -> list[str]:
        return [word for token in self.tokens for word in token.units]


@dataclass(frozen=True)
class Claim:
    """That the left side comes to the right side."""

    left: Side
    right: Side
    rough: bool
    """Whether it is stated with "≈" or "about"."""
    continues: bool
    """Whether another equals sign comes after the right side."""
    after: str
    """The start of the text that follows."""


def find_claims(text: str) -> Iterator[Claim]:
    """The claims, in the order in which they are made."""
    reader = _Reader(text)
    for sentence in sentences(text):
        if not any(token.kind in RELATIONS for token in sentence):
            continue
        start, end = sentence[0].start, sentence[-1].end
        if not (_NOT_ASSERTED.search(text, start, end) or text.startswith("?", end)):
            for formula in formulas(sentence):
                yield from reader.claims(formula)


class _Reader:
    """Reads formulas in order, and remembers the values that they give to names."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._names: dict[str, Fraction] = {}
        self._unfinished: tuple[str, Side] | None = None

    def claims(self, formula: list[Token]) -> Iterator[Claim]:
        parts, relations = _split(formula)
        if not relations:
            return
        name = parts[0][0].text if [token.kind for token in parts[0]] == ["name"] else None
        sides = [self._side(part) for part in parts]
        if name:
            # With more equals signs, the formula may as well start the working afresh.
            sides[0] = self._unfinished_side(name, formula[0].start) if len(parts) == 2 else None
        elif sides[0] and not self._starts_cleanly(sides[0], relations[0]):
            sides[0] = None
        if sides[-1] and not self._ends_cleanly(sides[-1]):
            sides[-1] = None
        for index, relation in enumerate(relations):
            left, right = sides[index : index + 2]
            if left and right and _is_claim(left, relation, right, first=index == 0):
                after = self._text[right.end : right.end + _NEARBY]
                continues = index + 1 < len(relations)
                yield Claim(left, right, relation.kind == "roughly", continues, after)
        self._unfinished = None
        if name and relations[0].kind == "equals":
            self._remember(name, sides)

    def _side(self, tokens: list[Token]) -> Side | None:
        # A dash that stands apart is as likely punctuation as a sign.
        if len(tokens) > 1 and tokens[0].kind == "-" and self._text[tokens[0].end].isspace():
            return None
        value = evaluate(tokens, self._names)
        return None if value is None else Side(tokens, value)

    def _unfinished_side(self, name: str, position: int) -> Side | None:
        """In "Total = 4 + 1. Total = 5." one chain is told in two sentences."""
        if not self._unfinished or self._unfinished[0] != name:
            return None
        side = self._unfinished[1]
        words_between = re.findall(r"(?<!\\)\b[A-Za-z]+", self._text[side.end : position])
        return side if len(words_between) <= 2 else None

    def _starts_cleanly(self, side: Side, relation: Token) -> bool:
        before = self._text[max(0, side.start - _NEARBY) : side.start]
        if side.is_number:  # "12 = 3 * 4" is a claim, and "the cost of 12 = 3 * 4" is a label.
            return not side.units and bool(re.search(r"(?:^|\n|\\[(\[]|[.:] ) *$", before))
        larger = _LARGER_UNIT.search(before)
        if larger and _is_larger(larger[1], "".join(side.tokens[0].units[:1])):
            return False
        if _is_range(side, relation, before):
            return False
        if _PREPOSITION.search(before):
            # "the cost of 2 shirts + 3 hats = 50" adds up no numbers.
            listing = _adds_unlike_things(side)
            if relation.text.startswith("is") or (listing and "total of" not in before):
                return False
        return not _OPERATES_ON.search(before)

    def _ends_cleanly(self, side: Side) -> bool:
        after = self._text[side.end : side.end + _NEARBY]
        smaller = _SMALLER_UNIT.match(after)
        if smaller and _is_larger("".join(side.tokens[-1].units[:1]), smaller[1]):
            return False
        return not _GOES_ON.match(after)

    def _remember(self, name: str, sides: list[Side | None]) -> None:
        """Keeps a value that was worked out. One that was only stated may be a case or a guess."""
        self._names.pop(name, None)
        last = sides[-1]
        if last and last.is_number and any(side and not side.is_number for side in sides):
            self._names[name] = last.value
        elif last and len(name) > 1 and not (last.is_number or last.is_fraction):
            self._unfinished = name, last


def _split(formula: list[Token]) -> tuple[list[list[Token]], list[Token]]:
    parts: list[list[Token]] = [[]]
    relations = []
    for token in formula:
        if token.kind in RELATIONS:
            parts.append([])
            relations.append(token)
        else:
            parts[-1].append(token)
    return parts, relations


def _is_claim(left: Side, relation: Token, right: Side, *, first: bool) -> bool:
    if "name" in right.shape or left.shape == "name":
        return False
    if left.is_number:  # "1 hour = 60 minutes" is a fact about units.
        plain = relation.text == "=" and left.shape == "n" and not right.units
        return first and plain and not (right.is_number or right.is_fraction)
    if left.is_fraction and left.units:  # So is "1/2 cup = 8 tablespoons".
        same_units = left.tokens[-1].units == right.tokens[-1].units
        return same_units or not left.tokens[-1].units or bool(left.numbers[0].units)
    if relation.text.lstrip(", ").startswith(("is", "which is")):
        return (right.is_number or right.is_fraction) and not left.is_fraction
    # "2 adults + 3 children = $40" adds up prices that it does not show.
    return not ("$" in right.units and _adds_unlike_things(left))


def _is_larger(word: str, other: str) -> bool:
    large, small = unit_named(word), unit_named(other)
    return bool(large and small and large.family == small.family and large.size > small.size)


def _is_range(side: Side, relation: Token, before: str) -> bool:
    """As in "from 9-5" and "2-3 days", where the dash is no minus sign."""
    if side.shape != "n-n" or side.bare[0].end + 1 != side.bare[2].start:
        return False
    described = bool(side.bare[2].units) or relation.kind == "is"
    return before.lower().endswith("from ") or (side.value < 0 and described)


def _adds_unlike_things(side: Side) -> bool:
    things = {number.units[:1] for number in side.numbers}
    counted = all(thing and not unit_named(thing[0]) for thing in things)
    return counted and len(things) > 1 and set(side.shape) == set("n+")
