"""What else users wait for, with no model: each command as a whole process, and each check.

python benchmarks/commands.py
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import chainflow

PIPELINE = """
inputs: {n: integer}
steps:
  working:
    value: n ~ " * 3 = " ~ (n * 3 + (0 if n % 10 else 1))
    reasoning: true
    output: number
  answer: {value: working + 1, checks: [oracle: {equals: n * 3 + 1}]}
"""
COMMANDS = [
    "--help",
    "validate p.yaml",
    "run p.yaml --data rows.jsonl -o out.jsonl",
    "eval p.yaml --data rows.jsonl",
    "why",
    "view",
    "replay",
]
CHECKS = {
    "calculator": ("calculator", lambda lines: "So she has 17 * 24 = 408 rolls.\n" * lines),
    "regex": ({"regex": r"A-\d{6}"}, lambda lines: "Nothing to see on this line, A-1.\n" * lines),
    "schema": (
        {"schema": {"items": {"required": ["name"]}}},
        lambda lines: json.dumps([{"name": "a thing", "amount": 1.5}] * lines),
    ),
}


def time_commands(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "p.yaml").write_text(PIPELINE)
        lines = (json.dumps({"n": n, "gold": n * 3 + 1}) + "\n" for n in range(rows))
        Path(folder, "rows.jsonl").write_text("".join(lines))
        for command in COMMANDS:
            started = time.perf_counter()
            program = [sys.executable, "-m", "chainflow", *command.split()]
            done = subprocess.run(program, cwd=folder, capture_output=True)
            assert done.returncode <= 1, done.stderr
            print(f"{command.split()[0]:<11}{rows:>7,} rows {time.perf_counter() - started:6.2f} s")


def time_checks(lines: int) -> None:
    with chainflow.Session() as session:
        for name, (check, make_text) in CHECKS.items():
            steps = {"a": {"value": "text", "checks": [check]}}
            plan = chainflow.load({"inputs": {"text": "text"}, "steps": steps})
            seconds = session.run(plan, {"text": make_text(lines)}).usage.seconds
            print(f"{name:<11}{lines:>7,} lines {seconds * 1000:6.1f} ms")


if __name__ == "__main__":
    for size in (10, 10_000):
        time_commands(size)
        time_checks(size)
