"""`open_data`: the rows of a file, checked against what is wanted before any row is run.

What is wrong with the file as a whole raises at once. What is wrong with one row becomes that
row's InputError, and the rest go on.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from types import MappingProxyType
from typing import Any

from chainflow.data.columns import Wanted
from chainflow.data.objects import read_json, read_json_lines
from chainflow.data.source import NOT_UTF8, Source, is_garbled
from chainflow.data.table import Table
from chainflow.errors import InputError
from chainflow.values.types import Number, ValueType

Row = dict[str, Any] | InputError

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".numbers", ".parquet", ".gz", ".zip")
_PIPE_LOOKAHEAD = 1000
_MOST_COLUMNS = 10_000


@dataclass(frozen=True)
class Data:
    """Rows that can be iterated any number of times. Cells of a table stay text."""

    total: int | None
    """How many rows there are. None for a pipe, which is read only as rows are asked for."""
    _read: Callable[[], Iterable[Row]]
    _name: Callable[[Row], Row]

    def __iter__(self) -> Iterator[Row]:
        return map(self._name, self._read())


def open_data(
    source: str | Source,
    types: Mapping[str, ValueType],
    *,
    required: Collection[str],
    columns: Mapping[str, str] = MappingProxyType({}),
    limit: int | None = None,
    decimal: str | None = None,
) -> Data:
    """Open a CSV, TSV, JSON Lines or JSON file, or standard input as "-".

    Each row holds the names in `types`, and the file's other columns too. `columns` gives the
    column for a name that differs from it. `decimal` is a table's decimal mark, "." or ",", for
    when its numbers do not show it. Raises InputError.
    """
    file = source if isinstance(source, Source) else Source(source)
    wanted = Wanted(types, required, columns)
    reader = _json_reader(file)
    table = None if reader else Table(file, wanted)

    def read() -> Iterator[Row]:
        return islice(reader(file) if reader else table or (), limit)

    if table and table.columns:
        _check(file, wanted, table.columns)
        for name in filter(lambda name: isinstance(types[name].core, Number), types):
            table.read_as_number(name, decimal)
        present, total = table.columns, None if file.is_pipe else sum(1 for _ in read())
    else:
        present, total = _survey(file, wanted, read())
    absent = [name for name in types if not (name in wanted.required or wanted.has(name, present))]
    return Data(total, read, partial(_named, file, wanted, absent))


def read_rows(
    name: str, text: str, types: Mapping[str, ValueType], required: Collection[str]
) -> list[dict[str, Any]]:
    """All the rows in the text of a file. A bad one raises its InputError."""
    rows = []
    for row in open_data(Source(name, text), types, required=required):
        if isinstance(row, InputError):
            raise row
        rows.append(row)
    return rows


def _json_reader(file: Source) -> Callable[[Source], Iterator[Row]] | None:
    """The file's ending decides its format, or else its first line. None is for a table."""
    if file.suffix in _OTHER_FORMATS:
        raise InputError(f"{file.name}: save it as CSV, TSV, JSON Lines or JSON")
    with file.open() as text:
        first = next(filter(None, map(str.strip, iter(partial(text.readline, 4096), ""))), "")
    if "\0" in first or is_garbled(first[:1]):
        raise file.error(1, NOT_UTF8)
    if not first and file.suffix in (".csv", ".tsv", ".json"):  # as a failed export leaves it
        raise InputError(f"{file.name} is empty")
    if file.suffix in (".csv", ".tsv"):
        return None
    if file.suffix == ".json" or first in ("{", "[") or first.replace(" ", "")[:2] in ("[{", "[]"):
        return read_json
    return read_json_lines if file.suffix in (".jsonl", ".ndjson") or first[:1] == "{" else None


def _survey(file: Source, wanted: Wanted, rows: Iterable[Row]) -> tuple[list[str], int | None]:
    """The keys that any row has, and the count of rows. A pipe is read only until it will do."""
    keys: dict[str, Any] = {}
    count, any_read = 0, False
    for row in rows:
        count += 1
        if isinstance(row, dict) and len(keys) < _MOST_COLUMNS:
            keys |= dict.fromkeys(row)
            any_read = True
        if file.is_pipe and (count == _PIPE_LOOKAHEAD or not wanted.problem(keys)):
            break
    if any_read:
        _check(file, wanted, keys)
    return list(keys), None if file.is_pipe else count


def _check(file: Source, wanted: Wanted, columns: Collection[str]) -> None:
    if problem := wanted.problem(columns):
        raise InputError(f"{file.name}: {problem}")


def _named(file: Source, wanted: Wanted, absent: list[str], row: Row) -> Row:
    if isinstance(row, InputError):
        return row
    try:
        row = wanted.named(row)
    except ValueError as error:
        return InputError(f"{file.name}: {error}")
    for name in absent:
        row.setdefault(name, None)
    return row
