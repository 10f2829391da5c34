"""How the time and peak memory of `chainflow run --data` grow with the file, with no model.

python benchmarks/datasets.py
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

SMALL, LARGE = 10_000, 100_000
MOST_TIME, MOST_MEMORY = 12, 1.3

PIPELINE = """
inputs: {text: text, amount: number}
steps:
  words: {value: text.split() | length}
  doubled: {value: amount * 2}
"""


def run(folder: Path, *options: str) -> tuple[float, float]:
    """The seconds and the peak megabytes of one whole command."""
    command = [sys.executable, "-m", "chainflow", "run", "p.yaml", "--data", "in.csv", *options]
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - started, usage.ru_maxrss * unit / 1e6


def measure(rows: int) -> dict[str, tuple[float, float]]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "p.yaml").write_text(PIPELINE)
        with (folder / "in.csv").open("w") as file:
            file.write("id,text,amount\n")
            file.writelines(f'{n},"Order {n}, sent twice",{n % 997}.25\n' for n in range(rows))
        costs = {"to JSON Lines": run(folder, "-o", "out.jsonl")}
        costs["to CSV"] = run(folder, "-o", "out.csv")
        costs["from the record"] = run(folder, "-o", "out.jsonl", "--redo-failed")
        with (folder / "out.jsonl").open() as results:
            assert sum(1 for _ in results) == rows
        return costs


if __name__ == "__main__":
    small, large = measure(SMALL), measure(LARGE)
    print(f"{'':<16}{SMALL:>12,} rows{LARGE:>13,} rows    time  memory")
    met = True
    for job in small:
        slower, bigger = (
            after / before for before, after in zip(small[job], large[job], strict=True)
        )
        cells = "".join(
            f"{seconds:8.1f} s{peak:5.0f} MB" for seconds, peak in (small[job], large[job])
        )
        print(f"{job:<15}{cells}{slower:7.1f}x{bigger:7.2f}x")
        met &= slower <= MOST_TIME and bigger <= MOST_MEMORY
    sys.exit(0 if met else f"more than {MOST_TIME}x the time or {MOST_MEMORY}x the memory")
