"""Replay recorded votes through the executor, and compare each stop rule with the full vote.

    python benchmarks/votes.py votes_gsm8k.jsonl votes_aime.jsonl

Each line of a file is {"answers": [40 sampled answers], "gold": the right one}.
"""

import argparse
import json
from pathlib import Path
from statistics import mean

import chainflow
from chainflow.values.compare import answer_key

PIPELINE = """
inputs: {answers: json}
steps:
  answer:
    value: answers[sample]
    samples: {max: 40, stop: %s}
    checks: [oracle: {assert: answer is not none}]
outputs: {answer: answer, samples: steps.answer.samples}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    for file in parser.parse_args().files:
        rows = [json.loads(line) for line in file.read_bytes().splitlines()]
        for rule in ("never", "decided", "confident"):
            with chainflow.Session() as session:
                results = list(session.map(PIPELINE % rule, rows))
            right = mean(
                answer_key(r.outputs["answer"]) == answer_key(r.inputs["gold"]) for r in results
            )
            samples = mean(result.outputs["samples"] for result in results)
            print(f"{file.name:<20}{rule:<11}{samples:6.2f} samples {right:8.2%} right")


if __name__ == "__main__":
    main()
