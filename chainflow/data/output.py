"""`-o`: a file of results that appears whole or not at all, and replaces nothing of the user's."""

import csv
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from chainflow.data.source import STDIN
from chainflow.errors import InputError
from chainflow.events import Failure, Result
from chainflow.files import check_target, json_line, locked, writing
from chainflow.values.exact import to_text

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_ENDINGS = (".jsonl", ".ndjson", *_DELIMITERS)
_LAST_COLUMNS = ("status", "failures", "row")
_RESULT_LINE = re.compile(rb'\{"row": \d+, "status": "\w+", "inputs": .*"usage": \{[^{}]*\}\}\s*')
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-][\d.,]+(?:[eE][+-]?\d+)?%?")


class Output:
    """Results wait in a nameless file, because a table's columns are known only at the end."""

    def __init__(self, path: Path, waiting: IO[bytes]) -> None:
        self._path = path
        self._waiting = waiting
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, Any] = {}
        self._delimiter = _DELIMITERS.get(path.suffix.lower())

    def add(self, result: Result) -> None:
        if self._delimiter:
            self._inputs |= result.inputs
            self._outputs |= result.outputs
        with writing(self._path):
            self._waiting.write(json_line(result.to_dict()))

    def publish(self) -> None:
        """Put the file in place, in one step. The draft has one name, so kills leave no litter."""
        target = self._path.resolve()
        draft = target.with_name(f".{target.name}.partial")
        with writing(self._path):
            draft.unlink(missing_ok=True)  # a killed run may have left one
            try:
                with draft.open("x", encoding="utf-8", errors="replace", newline="") as file:
                    if target.exists():
                        shutil.copymode(target, draft)
                    self._waiting.seek(0)
                    if self._delimiter:
                        csv.writer(file, delimiter=self._delimiter).writerows(self._table())
                    else:
                        shutil.copyfileobj(self._waiting, file.buffer)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)

    def _table(self) -> Iterator[Iterable[str]]:
        taken = set(self._inputs)
        last = [_free_name(name, taken) for name in _LAST_COLUMNS]
        yield map(_cell, [*self._inputs, *(_free_name(n, taken) for n in self._outputs), *last])
        for result in map(json.loads, self._waiting):
            failures = "; ".join(str(Failure(**failure)) for failure in result["failures"])
            inputs = map(result["inputs"].get, self._inputs)
            outputs = map(result["outputs"].get, self._outputs)
            yield map(_cell, [*inputs, *outputs, result["status"], failures, result["row"]])


@contextmanager
def open_output(path: Path, *, data: str | None, force: bool) -> Iterator[Output]:
    """Claim `path` for one run that reads `data`. Raises InputError if it may not be written."""
    if data and _is_same_file(path, data):
        raise InputError(f"-o names the data file, {path}; write the results to another")
    if path.suffix.lower() not in _ENDINGS:
        raise InputError(f"-o takes a file that ends in .jsonl, .csv or .tsv, not '{path}'")
    target = path.resolve()
    remedy = "was not written by chainflow; --force replaces it"
    check_target(path, lambda file: force or _holds_results(file), remedy)
    with locked(target.with_name(f".{target.name}.lock"), path):
        with writing(path):
            waiting = tempfile.TemporaryFile(dir=target.parent)  # noqa: SIM115
        try:
            yield Output(path, waiting)
        finally:
            with suppress(OSError):  # a full disk has been reported already
                waiting.close()


def _is_same_file(path: Path, data: str) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(0) if data == STDIN else Path(data).stat())
    except OSError:
        return False


def _holds_results(path: Path) -> bool:
    """Known by its form, so a file to which the user has added a column or a key is theirs."""
    with path.open("rb") as file:
        if delimiter := _DELIMITERS.get(path.suffix.lower()):
            header = file.readline().replace(b"output.", b"")
            ending = delimiter.join(_LAST_COLUMNS).encode()
            return not header or header.rstrip().endswith(ending)
        return all(map(_RESULT_LINE.fullmatch, file))


def _free_name(name: str, taken: set[str]) -> str:
    while name in taken:
        name = f"output.{name}"
    taken.add(name)
    return name


def _cell(value: Any) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = "" if value is None else to_text(value)
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text
