"""The errors that chainflow raises on purpose. Each message is fit to show to a user."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


class ChainflowError(Exception):
    """The base of every error below."""


class InputError(ChainflowError):
    """The inputs, a data file or the call itself cannot be used."""


class ModelError(ChainflowError):
    """A model cannot be found, fetched or loaded. This ends the whole run."""


class RequestError(ChainflowError):
    """A back end cannot serve one request, such as a prompt past the context. Other rows go on."""


class StorageError(ChainflowError):
    """A trace or a result cannot be written. This ends the whole run."""


@dataclass(frozen=True, slots=True, order=True)
class Mistake:
    """One fault in a file that a user wrote. `line` and `column` count from 1; 0 is unknown."""

    file: str
    line: int
    column: int
    message: str
    source_line: str = ""
    hint: str = ""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}" if self.line else self.file
        lines = [f"{place}: {self.message}"]
        if self.source_line.strip():
            start = max(0, self.column - 100)
            lines.append("  " + self.source_line[start : start + 160].replace("\t", " "))
            lines.append("  " + " " * (self.column - 1 - start) + "^")
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return "\n".join(lines)


class PipelineError(ChainflowError):
    """A pipeline cannot be loaded. It carries every mistake that was found."""

    def __init__(self, mistakes: Iterable[Mistake]) -> None:
        self.mistakes = tuple(sorted(set(mistakes)))
        super().__init__(self.mistakes)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.mistakes))


class HintError(ValueError):
    """A bad setting, with advice. The loader adds the place in the file."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint


def suggest(name: str, known: Iterable[str]) -> str:
    """A hint for a name that is not among `known`: the nearest one, or else the first few."""
    names = list(known)
    if near := get_close_matches(name, names, n=1):
        return f"did you mean '{near[0]}'?"
    return f"choose from: {', '.join(names[:24])}" if names else ""
