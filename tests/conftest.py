import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import pytest
from hypothesis import settings

import chainflow
from chainflow.backends.files import fetch

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_model_from_outside(monkeypatch):
    monkeypatch.delenv("CHAINFLOW_MODEL", raising=False)


@pytest.fixture(scope="session")
def starter():
    """The real starter model's file, downloaded if need be."""
    return fetch("starter")


@pytest.fixture(scope="session")
def starter_session(starter):
    with chainflow.Session("starter") as session:
        yield session


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file into the test's own folder, which is also the current one."""
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        return path

    return write


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.split("\n") if line]


@pytest.fixture
def cli(write):
    """Runs the command as a process of its own, in the test's folder."""

    def cli(*arguments, stdin="", env=None):
        done = subprocess.run(
            [sys.executable, "-m", "chainflow", *map(str, arguments)],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            env=os.environ | (env or {}),
            timeout=300,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return Finished(done.returncode, done.stdout, done.stderr)

    return cli
