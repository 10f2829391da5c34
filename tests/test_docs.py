"""The examples in the docs run, each page in a folder of its own, from top to bottom.

A block with title="FILE" is saved as that file. YAML with steps must load. Python with no title is
run. In a console block each `$` line is run, and must print the lines under it, where `...` stands
for anything. An sh block, such as an install or a benchmark, is not run.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import chainflow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def shell(command):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(
        command,
        shell=isinstance(command, str),
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=600,
    )


def check_console(block):
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", block, re.MULTILINE):
        done = shell(command)
        assert "Traceback" not in done.stdout, done.stdout
        assert shown.strip() or done.returncode == 0, done.stdout
        for line in shown.splitlines():
            pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
            assert re.search(pattern, " ".join(done.stdout.split())), f"{command}\n{done.stdout}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_on_a_page(page, write, starter):
    for language, title, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            write(title, block)
        if language == "yaml" and re.search("^steps:", block, re.MULTILINE):
            assert chainflow.load(block).nodes
        elif language == "python" and not title:
            done = shell([sys.executable, "-c", block])
            assert done.returncode == 0, done.stdout
        elif language == "console":
            check_console(block)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
