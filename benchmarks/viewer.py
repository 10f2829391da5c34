"""The size of `chainflow view`'s page for a large run with votes, and the time to open it.

    python benchmarks/viewer.py [ROWS]

Replies are scripted, in the few-shot prompts of the bundled self_consistency pipeline. It needs
Playwright, and chromium on PATH.
"""

import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

import chainflow
from chainflow.testing import Script
from chainflow.trace.reading import SavedRun
from chainflow.viewer import save

OFFLINE = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


def reply(request: chainflow.Request) -> str:
    trays = request.address.row + 2
    total = trays * 24 + random.Random(request.settings.seed).choice([0, 0, 0, 10, -10])
    return (
        f" The baker fills {trays} trays, and each of the trays holds 24 rolls. So in all there "
        f"are {trays} * 24 = {total} rolls. The answer is {total}."
    )


def record(count: int, folder: Path) -> SavedRun:
    question = "A baker fills {} trays with 24 rolls each. How many rolls are there in all?"
    rows = ({"question": question.format(row + 2)} for row in range(count))
    with chainflow.Session(Script({"answer": reply}), trace_dir=folder) as session:
        calls = sum(result.usage.calls for result in session.map("self_consistency", rows))
    saved = SavedRun.find(root=folder)
    size = (saved.folder / "trace.jsonl").stat().st_size
    print(f"{count:,} rows, {calls:,} calls: the trace is {size / 1e6:.0f} MB")
    return saved


def seconds_to_open(path: Path) -> float:
    times = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        for _ in range(5):
            page, start = browser.new_page(), time.perf_counter()
            page.goto(path.as_uri())
            page.get_by_role("option").first.wait_for()
            times.append(time.perf_counter() - start)
            page.close()
    return statistics.median(times)


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        saved, path = record(count, Path(folder)), Path(folder, "view.html")
        start = time.perf_counter()
        save(saved, path)
        took = time.perf_counter() - start
        print(f"the page is {path.stat().st_size / 1e6:.1f} MB, written in {took:.1f} s")
        print(f"it opens in {seconds_to_open(path):.2f} s (median of 5)")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5000)
