"""What a diagnosis holds, and how it reads as text and as JSON."""

from dataclasses import asdict, dataclass
from enum import IntEnum
from textwrap import indent
from typing import Any

from chainflow.events import Failure, RowStatus

_QUOTE_WIDTH = 100
_LABEL_WIDTH = 11


class Weight(IntEnum):
    HINT = 1
    """It is worth a look, but too often harmless to name a step by."""
    SIGN = 2
    """It often goes with a fault."""
    PROOF = 3
    """It is a fault, and it reached the place where the row went wrong."""


@dataclass(frozen=True, slots=True)
class Quote:
    """One line of a step's text, and the columns to mark in it."""

    line: int
    text: str
    start: int
    end: int

    @classmethod
    def of(cls, text: str, span: tuple[int, int]) -> "Quote":
        start, end = span
        opening = max(text.rfind("\n", 0, start) + 1, start - _QUOTE_WIDTH // 2)
        shown = text[opening : opening + _QUOTE_WIDTH].partition("\n")[0].replace("\t", " ")
        number = text.count("\n", 0, start) + 1
        return cls(number, shown, start - opening, min(end - opening, len(shown)))

    def __str__(self) -> str:
        marks = " " * self.start + "^" * max(self.end - self.start, 1)
        return f"{self.line} | {self.text}\n{' ' * len(str(self.line))} | {marks}"


@dataclass(frozen=True, slots=True)
class Clue:
    """Evidence against a step. With no step, it says why none can be named."""

    step: str | None
    evidence: str
    advice: str = ""
    """The check or setting that would have caught it sooner."""
    weight: Weight = Weight.HINT
    item: int | None = None
    quote: Quote | None = None

    def __str__(self) -> str:
        item = "" if self.item is None else f"[{self.item}]"
        return f"{self.step + item if self.step else 'not decided'}: {self.evidence}"


@dataclass(frozen=True, slots=True)
class Probe:
    """What came of drawing one step anew, several times, and rerunning what depends on it."""

    step: str
    tries: int
    changed: int
    """The tries in which the step's value came out differently."""
    cured: int
    stopped: str = ""
    """Why some tries could not run to the end."""

    def __str__(self) -> str:
        counts = f"cured {self.cured} of {self.tries}, changed in {self.changed}"
        stopped = f"stopped at {self.stopped}" if self.stopped else ""
        return f"{self.step}: {'; '.join(filter(None, [counts if self.tries else '', stopped]))}"


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """Where one row's fault was noticed, and where it likely began."""

    row: int
    status: RowStatus
    noticed: Failure
    """For a row that only an evaluation found wrong, the check is "gold"."""
    origin: Clue
    unchecked: tuple[str, ...] = ()
    spoiled: tuple[str, ...] = ()
    """The steps that depend on the origin, or with none, on where the fault was noticed."""
    other_clues: tuple[Clue, ...] = ()
    attempt: int | None = None
    quote: Quote | None = None
    defined_at: str = ""
    """FILE:LINE of the step where the fault was noticed."""
    probes: tuple[Probe, ...] | None = None
    inputs: str = ""
    """The row's inputs, cut short."""

    def to_dict(self) -> dict[str, Any]:
        """The line that `chainflow why --json` prints."""
        noticed, origin = self.noticed, self.origin
        return {
            "row": self.row,
            "noticed": {"step": noticed.step, "check": noticed.check, "line": noticed.line},
            "origin": {"step": origin.step, "evidence": origin.evidence},
            "unchecked": list(self.unchecked),
            "spoiled": list(self.spoiled),
        } | ({} if self.probes is None else {"probes": list(map(asdict, self.probes))})

    def short(self) -> str:
        """A few lines, to follow the row's failures."""
        return _table(origin=_lines(self.origin, self.origin.quote), fix=self.origin.advice)

    def __str__(self) -> str:
        attempt = f"attempt {self.attempt}" if self.attempt else ""
        place = ", ".join(filter(None, [attempt, self.defined_at]))
        quote = self.origin.quote if self.origin.quote != self.quote else None
        table = _table(
            inputs=self.inputs,
            noticed=_lines(self.noticed, self.quote, place),
            origin=_lines(self.origin, quote),
            also=_lines(*self.other_clues),
            probes=_lines(*self.probes or ()),
            unchecked=", ".join(self.unchecked),
            spoiled=", ".join(self.spoiled),
            fix=self.origin.advice,
        )
        return f"row {self.row}: {'wrong' if self.status == 'ok' else self.status}\n{table}"


def _lines(*parts: object) -> str:
    return "\n".join(str(part) for part in parts if part)


def _table(**rows: str) -> str:
    margin = " " * (_LABEL_WIDTH + 2)
    return "\n".join(
        f"  {label:{_LABEL_WIDTH}}{indent(text, margin).lstrip(' ')}"
        for label, text in rows.items()
        if text
    )
