"""Version 1 of the trace format stays readable. Never regenerate `version_1/`: add a new one."""

import json
import re
from dataclasses import fields
from pathlib import Path

from chainflow import events
from chainflow.check import Repair, Vote
from chainflow.model import Address, Message, Reply, Settings
from chainflow.trace.reading import SavedRun, decode
from chainflow.trace.store import TraceWriter

VERSION_1 = Path(__file__).parent / "version_1"
LINES = (VERSION_1 / "trace.jsonl").read_bytes().splitlines()
MANUAL = Path(__file__).parents[2] / "docs" / "traces.md"


def is_part_of(old, new):
    """Whether `new` is `old`, but for added fields."""
    if isinstance(old, dict):
        return all(key in new and is_part_of(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_part_of, old, new))
    return old == new


def test_every_kind_of_event_reads_back_with_every_field(tmp_path):
    assert len({json.loads(line)["event"] for line in LINES}) == 11
    writer = TraceWriter(tmp_path)
    for line in LINES:
        writer.write(decode(line))
    writer.close()
    rewritten = (tmp_path / "trace.jsonl").read_bytes().splitlines()
    for old, new in zip(LINES, rewritten, strict=True):
        assert is_part_of(json.loads(old), json.loads(new))


def test_its_results_are_read():
    saved = SavedRun(VERSION_1)
    good, bad = saved.results()
    assert (saved.header.format, saved.finished) == (1, True)
    assert good.outputs == {"kind": "rolls", "label": "SO 2 * 6 = 12.", "price": [{"working": 12}]}
    assert str(bad.failures[0]) == "label, calculator, line 1: 17 * 24 is 408, not 398"


def test_why_explains_it():
    found = [result.why() for result in SavedRun(VERSION_1).results()]
    places = [(diagnosis.noticed.check, diagnosis.origin.step) for diagnosis in found]
    assert places == [("gold", "kind"), ("calculator", "count")]


def test_view_shows_it(cli):
    assert cli("view", VERSION_1, "-o", "page.html").code == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert '["17 * 24 = 398","fault"' in page
    assert '["12","repair"' in page


def test_the_manual_names_every_event_and_field():
    named = set(re.findall(r"`(\w+)`", MANUAL.read_text(encoding="utf-8")))
    parts = (events.StepOutline, events.Finding, events.Failure, events.Usage)
    kinds = (*events.EVENTS, *parts, Address, Message, Settings, Reply, Repair, Vote)
    needed = {field.name for kind in kinds for field in fields(kind)} - {"trace", "folder"}
    assert needed | {event.kind for event in events.EVENTS} <= named
