"""Data read from a file, with the place of every value, so that mistakes can point at them."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from chainflow.errors import Mistake, PipelineError

MAX_MISTAKES = 100
"""For one file. Each hint searches all of its names, and nobody reads this far."""

Where = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""


class Place(NamedTuple):
    """Character offsets of a value, and of the key that it stands under."""

    key: int
    start: int
    end: int


@dataclass
class Document:
    name: str
    text: str
    data: Any = None
    places: dict[Where, Place] = field(default_factory=dict)
    mistakes: list[Mistake] = field(default_factory=list)

    def report(
        self, where: Where, message: str, hint: str = "", *, at_key: bool = False, word: str = ""
    ) -> None:
        """Record a mistake at a value, at its key, or at a `word` inside it."""
        place = self._nearest(where)
        if place is None:  # the data came from Python, so it has no lines
            path = ".".join(map(str, where))
            located = f"{path}: {message}" if path else message
            self._add(Mistake(self.name, 0, 0, located, hint=hint))
        elif word:
            self.report_at(self._find(word, place), message, hint)
        else:
            self.report_at(place.key if at_key else place.start, message, hint)

    def report_at(self, offset: int, message: str, hint: str = "") -> None:
        line = bisect_right(self._line_starts, offset)
        column = offset - self._line_starts[line - 1] + 1
        self._add(Mistake(self.name, line, column, message, self._lines[line - 1], hint))

    def line(self, where: Where) -> int | None:
        """The line of a key, from 1."""
        place = self._nearest(where)
        return place and bisect_right(self._line_starts, place.key)

    def _add(self, mistake: Mistake) -> None:
        if mistake in self.mistakes:  # one in `defaults` is found again in every step
            return
        if len(self.mistakes) == MAX_MISTAKES:
            notice = Mistake(self.name, 0, 0, f"only the first {MAX_MISTAKES} mistakes are shown")
            raise PipelineError([*self.mistakes, notice])
        self.mistakes.append(mistake)

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def _nearest(self, where: Where) -> Place | None:
        """A short form or an alias has no places inside it, so fall back on what holds it."""
        holders = (where[:length] for length in range(len(where), -1, -1))
        return next((self.places[holder] for holder in holders if holder in self.places), None)

    def _find(self, word: str, place: Place) -> int:
        """Where a name is used: in a template, that is inside braces and not in the prose."""
        source = self.text[place.start : place.end]
        uses = [match.start() for match in re.finditer(rf"\b{re.escape(word)}\b", source)][:100]
        in_code = (
            use
            for use in uses
            if max(source.rfind(mark, 0, use) for mark in ("{{", "{%"))
            > max(source.rfind(mark, 0, use) for mark in ("}}", "%}"))
        )
        return place.start + next(in_code, uses[0] if uses else 0)
