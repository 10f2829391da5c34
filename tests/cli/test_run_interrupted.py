import json
import random
import resource
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from chainflow.api.window import ROWS_AT_ONCE

ROWS = 1500
COMMAND = ["run", "p.yaml", "--data", "d.csv", "-o", "out.jsonl"]
STEPS = """
import asyncio
import os

from helper import FACTOR

LOG = os.open("effects", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

async def send(n):
    while n >= int(os.environ.get("HOLD_FROM", n + 1)):
        await asyncio.sleep(60)
    await asyncio.sleep(n % 7 / 1000)
    os.write(LOG, b"%4d\\n" % n)
    return n * FACTOR
"""


@pytest.fixture(autouse=True)
def _project(write):
    write("p.yaml", "inputs: {n: integer}\nsteps: {sent: {python: steps.py:send, with: {n: n}}}")
    write("steps.py", STEPS)
    write("helper.py", "FACTOR = 2")
    write("effects", "")
    write("d.csv", "n\n" + "".join(f"{n}\n" for n in range(ROWS)))


def effects():
    return Path("effects").stat().st_size // 5


@pytest.fixture
def interrupt(monkeypatch):
    """Signals a run once it has caused some effects. Its last rows wait, so it cannot end first."""

    def interrupt(number, after):
        with monkeypatch.context() as patch:
            patch.setenv("HOLD_FROM", str(min(after + 30, ROWS - 1)))
            process = subprocess.Popen(
                [sys.executable, "-m", "chainflow", *COMMAND], stderr=subprocess.PIPE, text=True
            )
        with process:
            while effects() < after and process.poll() is None:
                time.sleep(0.0005)
            process.send_signal(number)
            said = process.stderr.read()
        return process.returncode, said

    return interrupt


def assert_every_row_once(factor=2):
    lines = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert [(r["row"], r["outputs"]["sent"]) for r in lines] == [
        (n, n * factor) for n in range(ROWS)
    ]


def test_killed_at_twenty_random_moments_a_run_ends_with_every_row_once(cli, interrupt):
    dice = random.Random(5)
    for _ in range(20):
        assert interrupt(signal.SIGKILL, effects() + dice.randint(1, 45))[0] == -signal.SIGKILL
        assert not Path("out.jsonl").exists()
    done = cli(*COMMAND)
    assert (done.code, done.err.startswith("resuming ")) == (0, True)
    assert_every_row_once()
    [trace] = Path(".chainflow").glob("*/trace.jsonl")
    events = map(json.loads, trace.read_bytes().splitlines())
    assert Counter(e["row"] for e in events if e["event"] == "result") == Counter(range(ROWS))
    assert ROWS <= effects() <= ROWS + 20  # an async step is recorded before the next one runs
    assert not list(Path().glob(".out*"))


def test_ctrl_c_says_how_to_go_on(cli, interrupt):
    code, said = interrupt(signal.SIGINT, 200)
    assert (code, "the same command will resume" in said, "Traceback" in said) == (130, True, False)
    assert cli(*COMMAND).code == 0
    assert_every_row_once()
    assert effects() <= ROWS + ROWS_AT_ONCE


def test_a_changed_module_beside_a_python_step_starts_a_new_run(cli, interrupt, write):
    interrupt(signal.SIGKILL, 100)
    write("helper.py", "FACTOR = 30")
    assert "starting a new run" in cli(*COMMAND).err
    assert_every_row_once(factor=30)


def test_a_full_disk_loses_nothing(cli):
    full = subprocess.run(
        [sys.executable, "-m", "chainflow", *COMMAND],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000)),
        capture_output=True,
        text=True,
    )
    assert (full.returncode, "Traceback" in full.stderr) == (1, False)
    assert "error: cannot write" in full.stderr
    assert cli(*COMMAND).err.startswith("resuming ")
    assert_every_row_once()
    assert effects() <= ROWS + ROWS_AT_ONCE
