"""Text with parts of it marked.

It is cut into pieces here, because spans count characters and JavaScript counts UTF-16 units.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from chainflow.events import Call, Finding

Piece = str | tuple[str, str, str]
"""Plain text, or marked text with its kind and its note."""


class Mark(NamedTuple):
    start: int
    end: int
    kind: str
    note: str


def failing(findings: Iterable[Finding]) -> Iterator[Mark]:
    for found in findings:
        if found.span and found.outcome in ("fail", "error"):
            yield Mark(*found.span, "fault", found.message)


def repaired(call: Call, text: str) -> Iterator[Mark]:
    """Repairs count from the start of the raw reply, of which `text` is a part."""
    raw, repairs = call.reply.text, call.repairs or ()
    if not repairs or (shift := raw.rfind(text)) < 0:
        return
    cut = len(raw)
    for repair in reversed(repairs):  # each repair threw away all that came after its start
        end = min(repair.start + len(repair.text), cut)
        if end > max(repair.start, shift):
            yield Mark(repair.start - shift, end - shift, "repair", repair.reason)
        cut = min(cut, repair.start)


def pieces(text: str, marks: Sequence[Mark]) -> list[Piece]:
    """`text`, cut at the marks' edges. Where marks overlap, the first gives the kind."""
    edges = {min(max(edge, 0), len(text)) for mark in marks for edge in (mark.start, mark.end)}
    cut: list[Piece] = []
    for start, end in pairwise(sorted({0, len(text), *edges})):
        over = [mark for mark in marks if mark.start <= start and end <= mark.end]
        note = "\n".join(mark.note for mark in over)
        cut.append((text[start:end], over[0].kind, note) if over else text[start:end])
    return cut
