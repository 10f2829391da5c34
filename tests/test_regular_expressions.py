"""Before 3.11.5, as on Debian 12, Python mismatches `(?:...)*+` but not `(?>...)*+`."""

import re
from pathlib import Path

import chainflow
import chainflow_validators

POSSESSIVE_GROUP_END = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")


def opening(line, end):
    depth = 0
    for bracket in reversed(list(re.finditer(r"(?<!\\)[()]", line[: end + 1]))):
        depth += 1 if bracket[0] == ")" else -1
        if not depth:
            return bracket.start()
    raise AssertionError(f"the group opens on an earlier line: {line}")


def test_a_group_that_is_repeated_possessively_is_atomic():
    groups = [
        (file.name, line[opening(line, end.start()) : end.end()])
        for package in (chainflow, chainflow_validators)
        for file in Path(package.__file__).parent.rglob("*.py")
        for line in file.read_text(encoding="utf-8").splitlines()
        for end in POSSESSIVE_GROUP_END.finditer(line)
    ]
    assert groups
    assert [found for found in groups if not found[1].startswith("(?>")] == []
