"""Measures the calculator on chains with labelled mistakes, beside two regular expressions.

python benchmarks/calculator.py DATA_FOLDER [--rows all|even|odd]
"""

import argparse
import json
import operator
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from chainflow.check import Subject
from chainflow_validators.calculator import Calculator

ROWS = {"all": slice(None), "even": slice(0, None, 2), "odd": slice(1, None, 2)}
NUMBER = r"\$?(-?\d[\d,]*(?:\.\d+)?)"
SIGN = r"[-+*/×÷]|\\times|\\div"
EQUATION = re.compile(rf"{NUMBER} *({SIGN}) *{NUMBER} *= *{NUMBER}")
OPERATIONS = {"+": operator.add, "-": operator.sub}
OPERATIONS |= dict.fromkeys(["*", "×", "\\times"], operator.mul)
OPERATIONS |= dict.fromkeys(["/", "÷", "\\div"], operator.truediv)
CHARACTERS_PER_TOKEN = 3

Finder = Callable[[str], int | None]
"""Gives the offset of the first false claim."""


def calculator(text: str) -> int | None:
    verdict = Calculator().run(Subject(text, text))
    return verdict.span[0] if verdict.span else None


def naive_regex(text: str) -> int | None:
    """Checks every `a op b = c`, and so takes `1 + 2 + 3 = 6` for `2 + 3 = 6`."""
    return next((match.start() for match in EQUATION.finditer(text) if is_false(match)), None)


def plain_regex(text: str) -> int | None:
    """Checks each `a op b = c` that is not part of a longer formula."""
    for match in EQUATION.finditer(text):
        preceded = re.search(rf"(?:{SIGN}) *$", text[: match.start()])
        followed = re.match(rf" *(?:{SIGN})", text[match.end() :])
        if is_false(match) and not (preceded or followed):
            return match.start()
    return None


def is_false(match: re.Match[str]) -> bool:
    a, b, c = (float(match[group].replace(",", "")) for group in (1, 3, 4))
    return bool(b) and abs(OPERATIONS[match[2]](a, b) - c) > 0.01


def line_found(finder: Finder, text: str) -> int | None:
    offset = finder(text)
    return None if offset is None else text.count("\n", 0, offset) + 1


def read_rows(path: Path, which: str) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines][ROWS[which]]


def share(count: int, total: int) -> str:
    return f"{count}/{total} ({count / total:.1%})"


def score_first_line(finder: Finder, rows: list[dict[str, Any]]) -> str:
    right = sum(line_found(finder, row["text"]) == row["wrong_line"] for row in rows)
    return f"first wrong line or none: {share(right, len(rows))}"


def score_alarms(finder: Finder, rows: list[dict[str, Any]]) -> str:
    found = [(line_found(finder, row["text"]), row["wrong_lines"]) for row in rows]
    clean = [line for line, wrong in found if not wrong]
    alarms = sum(line is not None for line in clean)
    hits = sum(wrong[0] <= line <= wrong[1] for line, wrong in found if wrong and line)
    return (
        f"alarms on clean chains: {share(alarms, len(clean))}, "
        f"labelled errors found: {share(hits, len(found) - len(clean))}"
    )


def report_costs(texts: list[str]) -> None:
    started = time.perf_counter()
    passing = [text for text in texts if calculator(text) is None]
    print(f"check: {(time.perf_counter() - started) / len(texts) * 1e3:.2f} ms per chain")
    calls = repaired = 0
    started = time.perf_counter()
    for text in passing:
        watcher = Calculator(repair=True).watcher()
        ends = [*range(CHARACTERS_PER_TOKEN, len(text), CHARACTERS_PER_TOKEN), len(text)]
        repaired += any(watcher(text[:end], end == len(text)) for end in ends)
        calls += len(ends)
    print(f"watcher: {(time.perf_counter() - started) / calls * 1e6:.1f} µs per token")
    print(f"watcher: repairs in chains that pass the check: {share(repaired, len(passing))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", choices=ROWS, default="all")
    arguments = parser.parse_args()
    texts = []
    for path in sorted(arguments.data.glob("mistakes_*.jsonl")):
        rows = read_rows(path, arguments.rows)
        texts += [row["text"] for row in rows]
        score = score_first_line if "wrong_line" in rows[0] else score_alarms
        for finder in (calculator, plain_regex, naive_regex):
            print(f"{path.stem:20} {finder.__name__:12} {score(finder, rows)}")
    if not texts:
        parser.error(f"{arguments.data} has no mistakes_*.jsonl files")
    report_costs(texts)


if __name__ == "__main__":
    main()
