"""Regular expressions that cannot hang a run: compiling and matching are both bounded."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from chainflow.errors import ChainflowError

if TYPE_CHECKING:
    from regex import Match

MATCH_SECONDS = 1.0
"""The processor time after which a match is given up."""

MAX_SIZE = 100_000
"""The most items in a pattern, with each repeat such as {3} written out."""

MAX_LITERAL = 1_000
"""The most plain characters in a row. `regex` prepares them in cubic time, with no timeout."""

_ITEM = re.compile(
    r"\{(?P<least>\d+)(?:,\d*)?\} | \\. | \[\^?+\]?+(?>\\.|[^\]\\])*+\]? | .",
    re.VERBOSE | re.DOTALL | re.ASCII,
)


class PatternTimeoutError(ChainflowError):
    """A match was given up, so it is unknown whether the text matches."""


class Pattern:
    """A pattern in Python's syntax, plus what the `regex` package adds, such as `\\p{L}`.

    Other threads run while it matches. Raises `ValueError` if the source is no usable pattern.
    """

    def __init__(self, source: str) -> None:
        import regex  # here, so that a pipeline with no pattern does not pay for it

        self.source = source
        expression = self._translate(source)
        _check_size(expression)
        try:
            self._compiled = regex.compile(expression, regex.VERSION0, cache_pattern=False)
        except regex.error as error:
            # A position in a translated pattern would point to the wrong place.
            cause = str(error) if expression == source else str(error).partition(" at position")[0]
            raise ValueError(f"not a valid pattern: {cause}") from None
        except RecursionError:
            raise ValueError("the pattern's groups are nested too deeply") from None
        except (KeyError, ValueError, OverflowError) as error:  # how `regex` meets clashing flags
            raise ValueError(f"not a valid pattern: {error}") from None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.source!r})"

    def search(self, text: str) -> Match[str] | None:
        """The first match anywhere in the text. Raises `PatternTimeoutError` past the limit."""
        return self._run(self._compiled.search, text)

    def fullmatch(self, text: str) -> Match[str] | None:
        """A match of the whole text. Raises `PatternTimeoutError` past the limit."""
        return self._run(self._compiled.fullmatch, text)

    def _translate(self, source: str) -> str:
        """The source in the `regex` package's syntax. Other dialects override this."""
        return source

    def _run(self, match: Callable[..., Match[str] | None], text: str) -> Match[str] | None:
        # `regex` times the whole process, and a model's threads use that time up many times
        # faster. So a timeout counts only once this thread has had its own share.
        started, timeout = time.thread_time(), MATCH_SECONDS
        while time.thread_time() - started < MATCH_SECONDS * 0.9:
            try:
                return match(text, concurrent=True, timeout=timeout)
            except TimeoutError:
                timeout *= 2
            except MemoryError:  # the backtracking stack reached the package's own limit
                break
        shown = self.source if len(self.source) <= 60 else self.source[:57] + "..."
        raise PatternTimeoutError(
            f"the pattern '{shown}' did not finish within {MATCH_SECONDS:g} s on {len(text):,} "
            "characters; look for repeats that can match the same text in many ways, as in (a|aa)+"
        )


def _check_size(expression: str) -> None:
    """`regex` compiles x{n} into n copies of x, so nested repeats multiply time and memory."""
    group_starts: list[int] = []
    size = last_item = literal = 0
    for item in _ITEM.finditer(expression):
        if item["least"] or item[0] == "+":
            # A repeat with no fixed count takes one more copy, for the optional rest.
            copies = int((item["least"] or "1")[:12]) + (item[0] == "+" or "," in item[0])
            size += last_item * max(copies - 1, 0)
        elif item[0] == "(":
            group_starts.append(size)
        elif item[0] == ")" and group_starts:
            last_item = size - group_starts.pop()
        else:
            size, last_item = size + 1, 1
        literal = 0 if item[0][0] in "|*+?.[{" else literal + (item[0] not in "()")
        if max(size, item.end()) > MAX_SIZE:
            raise ValueError(
                f"the pattern is too large: over {MAX_SIZE:,} items with its repeats written out"
            )
        if literal > MAX_LITERAL:
            raise ValueError(f"the pattern is too large: over {MAX_LITERAL:,} characters in a row")
