"""Works out one side of an equation exactly, within limits that keep every operation quick."""

import math
import unicodedata
from collections.abc import Mapping
from fractions import Fraction

from chainflow.values.exact import MAX_BITS, bits
from chainflow_validators.calculator.tokens import Token
from chainflow_validators.calculator.units import size_of

MAX_DEPTH = 50
_ROOT_SCALE = 10**40
_END = Token("end", "", -1, -1)


class _UnreadableError(Exception):
    """The tokens are not plain arithmetic, or its value is undefined or too large."""


def evaluate(
    tokens: list[Token], names: Mapping[str, Fraction], *, converted: bool = False
) -> Fraction | None:
    """The value of the tokens, or None. `converted` takes each number in the size of its unit."""
    parser = _Parser(tokens, names, converted)
    try:
        value = parser.sum()
    except (_UnreadableError, ZeroDivisionError):
        return None
    return value if parser.peek() is _END else None


class _Parser:
    """Recursive descent, with the usual order of operations."""

    def __init__(self, tokens: list[Token], names: Mapping[str, Fraction], converted: bool) -> None:
        self._tokens, self._names, self._converted = tokens, names, converted
        self._position = self._depth = 0

    def peek(self, offset: int = 0) -> Token:
        index = self._position + offset
        return self._tokens[index] if 0 <= index < len(self._tokens) else _END

    def sum(self) -> Fraction:
        value = self._product()
        while operator := self._take("+", "-"):
            start = self._position
            term = self._product()
            # In `50 + 10%`, the writer may mean a tenth of 50.
            bare_percentage = self._position == start + 2 and self.peek(-1).kind == "%"
            _require(not bare_percentage or value == 1 or self._tokens[start - 2].kind == "%")
            value = _bounded(value + term if operator.kind == "+" else value - term)
        return value

    def _product(self) -> Fraction:
        value = self._signed()
        while True:
            if slash := self._take("/"):
                value /= self._divisor(slash)
            elif self._take("*") or self._at_implied_product():
                value *= self._signed()
            else:
                return value
            _bounded(value)

    def _divisor(self, slash: Token) -> Fraction:
        """Spacing groups: `6 / 1/2` and `6 ÷ 1/2` divide by a half."""
        loose = slash.text != "/" or slash.end < self.peek().start
        value = self._signed()
        tight = self.peek(-1).end + 1 == self.peek().end == self.peek(1).start
        if loose and tight and self.peek().text == "/" and self._take("/"):
            value /= self._signed()
        _require(not self._at_implied_product())  # People disagree about `6/2(1+2)`.
        return value

    def _at_implied_product(self) -> bool:
        before, token = self.peek(-1), self.peek()
        if before.kind == "name" or before.units or token.text == "{":
            return False
        touching = before.end == token.start or before.kind == ")"
        return token.kind == "sqrt" or (token.kind == "(" and touching)

    def _signed(self) -> Fraction:
        self._depth += 1
        _require(self._depth <= MAX_DEPTH)
        value = -self._signed() if self._take("-") else self._power()
        self._depth -= 1
        return value

    def _power(self) -> Fraction:
        base = self._amount()
        if superscript := self._take("superscript"):
            return _bounded(base ** unicodedata.digit(superscript.text))
        if not self._take("^"):
            return base
        exponent = self._signed()
        _require(exponent.denominator == 1 and abs(exponent) * bits(base) <= MAX_BITS)
        return base**exponent.numerator

    def _amount(self) -> Fraction:
        value = self._atom()
        if self._take("!"):
            value = Fraction(math.factorial(_count(value)))
        if self._take("%"):
            value /= 100
        return _bounded(value * size_of(self.peek(-1).units) if self._converted else value)

    def _atom(self) -> Fraction:
        if number := self._take("number"):
            return number.value
        if name := self._take("name"):
            _require(name.text in self._names)
            return self._names[name.text]
        if self._take("frac"):
            return self._group() / self._group()
        if self._take("binom"):
            return Fraction(math.comb(_count(self._group()), _count(self._group())))
        if self._take("sqrt"):
            number = self._take("number")
            return _root(number.value if number else self._group())
        return self._group()

    def _group(self) -> Fraction:
        _require(bool(self._take("(")))
        value = self.sum()
        _require(bool(self._take(")")))
        return value

    def _take(self, *kinds: str) -> Token | None:
        token = self.peek()
        if token.kind not in kinds:
            return None
        self._position += 1
        return token


def _require(condition: bool) -> None:
    if not condition:
        raise _UnreadableError


def _bounded(value: Fraction) -> Fraction:
    _require(bits(value) <= MAX_BITS)
    return value


def _count(value: Fraction) -> int:
    _require(value.denominator == 1 and 0 <= value <= MAX_BITS)
    return value.numerator


def _root(value: Fraction) -> Fraction:
    """Exact for the square of a fraction, and otherwise good to 40 decimals."""
    _require(value >= 0)
    root = math.isqrt(value.numerator * value.denominator * _ROOT_SCALE**2)
    return Fraction(root, value.denominator * _ROOT_SCALE)
