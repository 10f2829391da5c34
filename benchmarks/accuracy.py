"""Measures how often the bundled reasoning pipelines are right on the starter model.

python benchmarks/accuracy.py FILE.jsonl... [--pipelines NAME...] [--rows N] [--keep FOLDER]

Each row of a file has `question` and `gold`. A failed row is wrong, and a flagged one is scored by
its value.
"""

import argparse
import json
import random
import tempfile
from math import isclose
from pathlib import Path
from statistics import mean
from typing import Any

import chainflow
from chainflow.evaluation.statistics import Score, paired_p_value

BASELINE = "few_shot_cot"
PIPELINES = ["direct", "zero_shot_cot", BASELINE, "self_consistency", "checked_reasoning"]

Row = dict[str, Any]


def read_lines(file: Path) -> list[Row]:
    with file.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def run(session: chainflow.Session, name: str, problems: list[Row], stem: Path) -> list[Row]:
    """The result of each problem. Those that an earlier call left at `stem` are not run again."""
    plan = chainflow.load(name)
    file = stem.with_name(f"{stem.name}.{name}.{plan.fingerprint[:12]}.jsonl")
    with file.open("a", encoding="utf-8", buffering=1) as kept:
        known = {result["inputs"]["question"]: result for result in read_lines(file)}
        missing = [{"question": p["question"]} for p in problems if p["question"] not in known]
        for result in session.map(plan, missing):
            known[result.inputs["question"]] = result.to_dict()
            print(json.dumps(result.to_dict()), file=kept)
    return [known[problem["question"]] for problem in problems]


def is_right(result: Row, problem: Row) -> bool:
    answer = result["outputs"]["answer"]
    return answer is not None and isclose(answer, float(problem["gold"]), rel_tol=1e-6)


def report(results: dict[str, list[Row]], problems: list[Row]) -> None:
    right = {name: list(map(is_right, rows, problems)) for name, rows in results.items()}
    for name, rows in results.items():
        score = Score(sum(right[name]), len(rows))
        low, high = score.interval
        line = f"  {name:<18} {score.correct:>4}  {score.accuracy:.1%} ({low:.1%} to {high:.1%})"
        for cost in ("calls", "output_tokens"):
            line += f", {mean(row['usage'][cost] for row in rows):.1f} {cost}"
        for status in ("flagged", "failed", "error"):
            line += f", {sum(row['status'] == status for row in rows)} {status}"
        if name != BASELINE and BASELINE in right:
            gains = [ours - base for ours, base in zip(right[name], right[BASELINE], strict=True)]
            line += f", p = {paired_p_value(gains.count(1), gains.count(-1)):.2g} by {BASELINE}"
        print(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--pipelines", nargs="+", default=PIPELINES)
    parser.add_argument("--rows", type=int, help="take the first N rows of a seeded shuffle")
    parser.add_argument("--keep", type=Path, help="keep results here, and go on from those it has")
    arguments = parser.parse_args()
    with chainflow.Session("starter") as session, tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for file in arguments.files:
            problems = read_lines(file)
            random.Random(0).shuffle(problems)
            problems = problems[: arguments.rows]
            stem = folder / file.stem
            results = {name: run(session, name, problems, stem) for name in arguments.pipelines}
            print(f"{file.stem}, {len(problems)} rows")
            report(results, problems)


if __name__ == "__main__":
    main()
