"""Nested arithmetic problems of any depth, the same for the same seed."""

import operator
import random
from collections.abc import Iterator
from typing import Any

MAX_DEPTH = 100

_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def arithmetic_problems(depth: int, seed: int = 0) -> Iterator[dict[str, Any]]:
    """Rows of `question` and `gold` without end. Each operation needs the result of the last."""
    chance = random.Random(f"{depth}:{seed}")
    while True:
        text, value = _expression(depth, chance)
        yield {"question": f"What is {text}?", "gold": value}


def _expression(depth: int, chance: random.Random) -> tuple[str, int]:
    value = chance.randint(2, 20)
    text = str(value)
    for level in range(depth):
        sign = chance.choice(list(_OPERATIONS))
        number = chance.randint(2, 9 if sign == "*" else 20)
        sides = [(f"({text})" if level else text, value), (str(number), number)]
        chance.shuffle(sides)
        if sign == "-":  # no negative numbers, so that depth alone sets the difficulty
            sides.sort(key=lambda side: -side[1])
        (left_text, left), (right_text, right) = sides
        text, value = f"{left_text} {sign} {right_text}", _OPERATIONS[sign](left, right)
    return text, value
