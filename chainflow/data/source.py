"""The text of a data file or a pipe, which can be read from its start any number of times."""

import io
import re
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from chainflow.errors import InputError

STDIN = "-"
MAX_ROW = 16_000_000
"""The most characters in one row."""
TOO_LONG = f"the row is longer than {MAX_ROW:,} characters"
NOT_UTF8 = "the text is not UTF-8; save the file as UTF-8"

_UNDECODED = re.compile("[\udc80-\udcff]")


def is_garbled(text: str) -> bool:
    """Whether the text came from bytes that are not UTF-8."""
    return not text.isascii() and bool(_UNDECODED.search(text))


class Source:
    def __init__(self, name: str, text: str | None = None) -> None:
        """`text` is the content of a file that has been read already."""
        self.name = "standard input" if name == STDIN else name
        self._path = Path(name)
        self.suffix = self._path.suffix.lower()
        self.is_pipe = text is None and (name == STDIN or not self._path.is_file())
        self._text = text
        self._spool: _Spool | None = None
        if name == STDIN:
            self._spool = _Spool(getattr(sys.stdin.buffer, "raw", sys.stdin.buffer))
        elif self.is_pipe:
            with self._reading():
                pipe = self._path.open("rb", buffering=0)
            weakref.finalize(self, pipe.close)
            self._spool = _Spool(pipe)

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Bytes that are not UTF-8 stay marked in the text, so they spoil only their own row."""
        if self._text is not None:
            yield io.StringIO(self._text, newline="")
            return
        with self._reading():
            raw = io.BufferedReader(_Replay(self._spool)) if self._spool else self._path.open("rb")
            with io.TextIOWrapper(raw, "utf-8-sig", "surrogateescape", newline="") as text:
                yield text

    def lines(self) -> Iterator[str]:
        with self.open() as text:
            number = 0
            while line := text.readline(MAX_ROW + 1):
                number += 1
                if len(line) > MAX_ROW:
                    raise self.error(number, TOO_LONG)
                yield line

    def error(self, line: int, cause: object) -> InputError:
        return InputError(f"{self.name}:{line}: {cause}")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot read {self.name}: {error.strerror}") from None


class _Spool:
    """Takes from a pipe only what is asked for, and keeps that in a nameless temporary file.

    The pipe is unbuffered: a thread that waited on a buffered one would hold its lock at exit.
    """

    def __init__(self, pipe: Any) -> None:
        self._pipe = pipe
        self._kept = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._kept.close)

    def read(self, offset: int, size: int) -> bytes:
        self._kept.seek(offset)
        if not (chunk := self._kept.read(size)):
            self._kept.write(chunk := self._pipe.read(size))
        return chunk


class _Replay(io.RawIOBase):
    """One reader's way through a spool."""

    def __init__(self, spool: _Spool) -> None:
        self._spool = spool
        self._offset = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._spool.read(self._offset, len(buffer))
        buffer[: len(chunk)] = chunk
        self._offset += len(chunk)
        return len(chunk)
