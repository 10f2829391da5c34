"""The everyday units that word problems convert between."""

from fractions import Fraction
from typing import NamedTuple

from chainflow.values.numbers import SCALES


class Unit(NamedTuple):
    family: str
    size: Fraction
    """In the family's usual small unit, so that `3 * 20 = 1 hour` reads as minutes."""


_FAMILIES: dict[str, dict[str, int | str]] = {
    "time": {
        "second sec s": "1/60",
        "minute min": 1,
        "hour hr h hourly": 60,
        "day daily": 1440,
        "week weekly": 10080,
    },
    "calendar": {"month monthly": 1, "year yr yearly annual": 12, "decade": 120},
    "money": {"cent penny pennies ¢": 1, "nickel": 5, "dime": 10, "quarter": 25, "dollar $": 100},
    "length": {"inch inches": 1, "foot feet ft": 12, "yard yd": 36, "mile mi": 63360},
    "metric length": {
        "millimeter millimetre mm": "1/10",
        "centimeter centimetre cm": 1,
        "meter metre m": 100,
        "kilometer kilometre km": 100_000,
    },
    "weight": {"ounce oz": 1, "pound lb": 16, "ton": 32000},
    "metric weight": {"milligram mg": "1/1000", "gram g": 1, "kilogram kg": 1000},
    "volume": {"cup": 1, "pint": 2, "quart": 4, "gallon gal": 16},
    "metric volume": {"milliliter millilitre ml": 1, "liter litre l": 1000},
    "count": {"pair": 2, "dozen": 12, **SCALES},
}
_UNITS = {
    name: Unit(family, Fraction(size))
    for family, sizes in _FAMILIES.items()
    for names, size in sizes.items()
    for name in names.split()
}


def unit_named(word: str) -> Unit | None:
    """The unit that a word names, in the singular or the plural."""
    word = word.lower()
    return _UNITS.get(word) or (_UNITS.get(word.removesuffix("s")) if len(word) > 2 else None)


def size_of(words: tuple[str, ...]) -> Fraction:
    """The size of the unit that follows a number, such as "miles per hour". 1 if it has none."""
    size, power, expected = Fraction(1), 1, True
    for word in words:
        if word in ("per", "a", "an", "each", "every"):
            power, expected = -1, True
        elif expected and (unit := unit_named(word)):
            size *= unit.size**power
            expected = word == "$" or unit.family == "count"
        else:
            expected = False
    return size


def conversions(words: list[str]) -> set[Fraction]:
    """The factors between any two units of one family that the words name."""
    units = {unit for word in words if (unit := unit_named(word))}
    return {
        large.size / small.size
        for large in units
        for small in units
        if large.family == small.family and large.size > small.size
    }
