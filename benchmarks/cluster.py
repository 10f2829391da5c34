"""Measures Ray workers against one process, on the starter model and a local cluster.

python benchmarks/cluster.py [--rows N]
"""

import argparse
import random
import time
from functools import partial

import chainflow
from chainflow.cluster import RaySession

PIPELINE = {
    "model": "starter",
    "inputs": {"opening": "text"},
    "steps": {"story": {"complete": "{{ opening }}", "max_tokens": 32}},
}
SETUPS = {
    "no Ray, 1 thread": partial(chainflow.Session, threads=1),
    "1 worker, 1 CPU": partial(RaySession, "local", workers=1, threads=1),
    "2 workers, 1 CPU each": partial(RaySession, "local", workers=2, threads=1),
    "no Ray, 2 threads": partial(chainflow.Session, threads=2),
}


def openings(count: int, seed: int) -> list[dict[str, str]]:
    number = partial(random.Random(seed).randrange, 2, 999)
    return [
        {"opening": f"{number()} years ago, a town of {number()} people decided to"}
        for _ in range(count)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=128)
    rows, plan = openings(parser.parse_args().rows, seed=0), chainflow.load(PIPELINE)
    for label, start in SETUPS.items():
        began = time.perf_counter()
        with start() as session:
            list(session.map(plan, openings(2, seed=1)))  # each worker loads the model
            warm = time.perf_counter()
            tokens = sum(result.usage.output_tokens for result in session.map(plan, rows))
            seconds = time.perf_counter() - warm
        print(
            f"{label:<22} start {warm - began:4.1f} s   rows {seconds:5.1f} s   "
            f"{tokens / seconds:4.0f} output tokens/s"
        )


if __name__ == "__main__":
    main()
