"""Soak the engine: mixed lengths, constraints and cancellations, in a cache that is too small.

    python benchmarks/soak.py --minutes 20

It fails if a request breaks or sticks, and prints the memory in use (on Linux) as it goes.
"""

import argparse
import asyncio
import random
import time
from collections import Counter
from pathlib import Path

from chainflow.backends.files import fetch
from chainflow.backends.llama import LlamaBackend
from chainflow.model import Constraint, Request, Settings

CLIENTS, CONTEXT, STUCK_SECONDS = 24, 768, 600
WORDS = ["the", "cat", "7", "café", "ran", "😀", "far,", "and", "then", "\n"]
CONSTRAINTS = [
    None,
    None,
    Constraint(pattern="yes|no|[0-9]{1,6}"),
    Constraint(schema={"type": "array", "items": {"type": "integer"}}),
]


def some_request(dice: random.Random) -> Request:
    shared = random.Random(dice.randrange(4)).choices(WORDS, k=dice.choice([0, 20, 150]))
    rows = dice.choice([dice, random.Random(dice.randrange(3))])  # repeats reuse earlier draws
    own = rows.choices(WORDS, k=rows.choice([1, 5, 30, 120]))
    settings = Settings(
        temperature=dice.choice([0, 0.8]),
        max_tokens=dice.choice([1, 8, 40, 150]),
        seed=dice.randrange(1000),
    )
    prompt, stem = " ".join(shared + own), " ".join(shared)
    hints = {"run": dice.randrange(2), "next_seeds": tuple(range(dice.choice([0, 0, 6])))}
    return Request(prompt, settings, dice.choice(CONSTRAINTS), stem=stem, **hints)


async def client(backend: LlamaBackend, seed: int, until: float, counts: Counter) -> None:
    dice = random.Random(seed)
    while time.monotonic() < until:
        patience = dice.uniform(0, 10) if dice.random() < 0.3 else STUCK_SECONDS
        try:
            reply = await asyncio.wait_for(backend.generate(some_request(dice)), patience)
            counts.update(finished=1, tokens=reply.output_tokens)
            await asyncio.sleep(dice.choice([0, 0, 15]))  # so that the batch is sometimes thin
        except TimeoutError:
            if patience == STUCK_SECONDS:
                raise
            counts.update(cancelled=1)


def megabytes() -> int:
    return int(Path("/proc/self/status").read_text().partition("VmRSS:")[2].split()[0]) // 1024


async def soak(backend: LlamaBackend, minutes: float) -> None:
    counts: Counter = Counter()
    began = time.monotonic()
    until = began + minutes * 60
    clients = asyncio.gather(*(client(backend, seed, until, counts) for seed in range(CLIENTS)))
    while not clients.done():
        await asyncio.wait([clients], timeout=minutes * 6)
        print(
            f"{(time.monotonic() - began) / 60:5.1f} min {megabytes()} MB {dict(counts)}",
            flush=True,
        )
    await clients


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--model", default="starter")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    model = LlamaBackend(fetch(arguments.model), threads=arguments.threads, context=CONTEXT)
    asyncio.run(soak(model, arguments.minutes))
