"""Compare chainflow's JSON Schema verdicts with the labels of JSONSchemaBench.

    python benchmarks/schemas.py DATA_FOLDER

The folder holds schemas.jsonl: one {"schema", "tests": [{"data", "valid"}]} per line.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

from chainflow.values.schemas import Schema


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    lines = (parser.parse_args().folder / "schemas.jsonl").read_bytes().splitlines()
    rows = [json.loads(line) for line in lines]

    Schema({})  # the imports are not part of any one schema's time
    load_times, check_times, right = [], [], 0
    for number, row in enumerate(rows, start=1):
        started = time.perf_counter()
        try:
            schema = Schema(row["schema"])
        except ValueError as error:
            print(f"line {number}: refused: {error}")
            continue
        load_times.append(time.perf_counter() - started)
        for test in row["tests"]:
            started = time.perf_counter()
            problem = schema.problem(test["data"])
            check_times.append(time.perf_counter() - started)
            if (problem is None) == test["valid"]:
                right += 1
            else:
                print(f"line {number}: labelled valid={test['valid']}, but found: {problem}")

    print(f"schemas loaded: {len(load_times)} of {len(rows)}")
    print(f"verdicts that match: {right} of {sum(len(row['tests']) for row in rows)}")
    for name, times in (("load", load_times), ("check", check_times)):
        median, most = statistics.median(times) * 1e3, max(times) * 1e3
        print(f"{name}: median {median:.2f} ms, most {most:.0f} ms")


if __name__ == "__main__":
    main()
