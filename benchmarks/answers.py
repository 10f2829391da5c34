"""Measures how often the stated answer of a worked solution is read, misread or not found.

python benchmarks/answers.py DATA_FOLDER [--rows all|even|odd]
"""

import argparse
from fractions import Fraction
from pathlib import Path
from typing import Any

from calculator import ROWS, read_rows, share

from chainflow.values.answers import stated_number
from chainflow.values.numbers import find_numbers, parse_number


def report(title: str, pairs: list[tuple[str, Fraction | None]]) -> None:
    """Each pair is a text and the answer that it is taken to state."""
    read = [(stated_number(text), expected) for text, expected in pairs]
    none = sum(value is None for value, _ in read)
    same = sum(value is not None and value == expected for value, expected in read)
    counts = {"read": same, "none": none, "another value": len(read) - same - none}
    print(f"{title}:", ", ".join(f"{name} {share(n, len(read))}" for name, n in counts.items()))


def gold(row: dict[str, Any]) -> Fraction | None:
    return parse_number(str(row["gold"]))


def second_stage(row: dict[str, Any]) -> Fraction | None:
    """What the model said when it was asked for its answer in a second prompt."""
    return next((number.value for number in find_numbers(row["second_stage"])), None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", choices=ROWS, default="all")
    arguments = parser.parse_args()
    chat, prose = (
        read_rows(arguments.data / f"answers_{name}.jsonl", arguments.rows)
        for name in ("chat", "prose")
    )
    report("chat, correct rows", [(row["text"], gold(row)) for row in chat if row["correct"]])
    wrong = [row for row in chat if not row["correct"]]
    credited = sum(stated_number(row["text"]) == gold(row) for row in wrong)
    print(f"chat, wrong rows: read as the gold answer {share(credited, len(wrong))}")
    correct = [row for row in prose if second_stage(row) == gold(row)]
    report("prose, correct rows", [(row["text"], gold(row)) for row in correct])
    report("prose, against the second stage", [(row["text"], second_stage(row)) for row in prose])


if __name__ == "__main__":
    main()
