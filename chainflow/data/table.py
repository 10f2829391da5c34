"""Rows of a CSV or TSV file. The header is found by the names that are wanted from it."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from chainflow.data.columns import Wanted
from chainflow.data.decimals import decimal_mark, with_point
from chainflow.data.source import MAX_ROW, NOT_UTF8, Source, is_garbled
from chainflow.errors import InputError

HEADER_WITHIN = 50
"""The header is among this many first lines."""

_DELIMITERS = ",;\t|"
_ONE_COLUMN = "\x1f"  # the unit separator: no text holds it, so each line is one cell
_DOUBTED_MARKS = {",": "", ";": ",."}


class _Record(NamedTuple):
    line: int
    cells: list[str]
    fault: str = ""

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def later_lines(self) -> range:
        """The lines that its quoted cells run on to."""
        return range(self.line + 1, self.line + 1 + sum(cell.count("\n") for cell in self.cells))

    def repeats(self, header: "_Record") -> bool:
        """Files that were joined end to end have a header, and maybe a BOM, at each seam."""
        first, *rest = self.cells or [""]
        is_alike = rest == header.cells[1:] and header.filled > 1  # a lone name could be a value
        return is_alike and first.lstrip("\ufeff").strip('"') == header.cells[0]


class Table:
    def __init__(self, source: Source, wanted: Wanted) -> None:
        # The limit is the whole process's, and its default is less than a long document.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW))
        self._source = source
        head = list(islice(source.lines(), HEADER_WITHIN))
        self._delimiter, header = _find_header(head, wanted)
        self._header_line = header.line
        if is_garbled(text := "".join(header.cells)) or "\0" in text:
            raise source.error(header.line, NOT_UTF8)
        named = [cell for cell in header.cells if cell.strip()]
        self._padded = len(named) > 1 and all(cell[0] == " " for cell in named[1:])
        if self._padded:  # typed as `a, b, c`, so the spaces are no part of the cells
            header = next(self._records(header.line))
        self._names = self._name_columns(header, wanted)
        self._unnamed = {n for n, c in zip(self._names, header.cells, strict=True) if not c.strip()}
        self.columns = [name for name in self._names if name not in self._unnamed]
        try:
            self._found = wanted.find(self.columns)
        except ValueError as error:
            raise source.error(header.line, error) from None
        needed = [column for name, column in self._found.items() if name in wanted.required]
        self._least_cells = max((self._names.index(column) + 1 for column in needed), default=0)
        self._optional = [column for column in self._found.values() if column not in needed]
        self._marks: dict[str, str] = {}

    def read_as_number(self, name: str, mark: str | None) -> None:
        """Settle the decimal mark of a wanted column. With none given, this reads the file."""
        if column := self._found.get(name):
            at = self._names.index(column)
            records = (r for r in self._body() if at < len(r.cells) and not self._fault(r))
            cells = ((record.line, record.cells[at]) for record in records)
            doubted = _DOUBTED_MARKS.get(self._delimiter, ",")
            self._marks[column] = mark or decimal_mark(self._source, column, cells, doubted)

    def __iter__(self) -> Iterator[dict[str, Any] | InputError]:
        for record in self._body():
            fault = self._fault(record)
            yield self._source.error(record.line, fault) if fault else self._row(record.cells)

    def _fault(self, record: _Record) -> str:
        cells, width = record.cells, len(self._names)
        if record.fault:
            return record.fault
        if any(map(is_garbled, cells)):
            return NOT_UTF8
        if len(cells) < self._least_cells:
            return f"the row has only {len(cells)} of the header's {width} cells"
        if any(map(str.strip, cells[width:])):
            counts = f"the row has {len(cells)} cells and the header {width}"
            return f"{counts}; put quotes around a cell that holds {self._delimiter!r}"
        return ""

    def _row(self, cells: list[str]) -> dict[str, Any]:
        row: dict[str, Any] = dict.fromkeys(self._names, "")
        row.update(zip(self._names, cells, strict=False))
        for column in self._unnamed:
            if not row[column].strip():
                del row[column]
        for column, mark in self._marks.items():
            row[column] = with_point(row[column], mark)
        for column in self._optional:
            if not row[column].strip():
                row[column] = None  # so that the default applies
        return row

    def _body(self) -> Iterator[_Record]:
        records = self._records(self._header_line)
        header = next(records, None)
        return (record for record in records if not (header and record.repeats(header)))

    def _records(self, first_line: int) -> Iterator[_Record]:
        lines = islice(self._source.lines(), first_line - 1, None)
        return _split(lines, self._delimiter, first_line, padded=self._padded)

    def _name_columns(self, header: _Record, wanted: Wanted) -> list[str]:
        names: dict[str, None] = {}
        for position, cell in enumerate(header.cells, 1):
            name = cell.strip() or f"column {position}"
            if name in names and wanted.count_in([name]):
                raise self._source.error(header.line, f"two columns are called '{name}'")
            while name in names:
                name += f" {position}"
            names[name] = None
        return list(names)


def _split(
    lines: Iterable[str], delimiter: str, line: int = 1, *, padded: bool = False
) -> Iterator[_Record]:
    """The records that are not blank. After a stray quote, reading goes on at the next line."""
    unread, again, taken = iter(lines), deque[str](), list[str]()
    swallowed_until = 0

    def feed() -> Iterator[str]:
        while text := again.popleft() if again else next(unread, ""):
            taken.append(text)
            yield text
            if taken and line < swallowed_until:
                return  # or a stray quote on every line would have each read all the rest

    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=delimiter, strict=True, skipinitialspace=padded
            ):
                if any(map(str.strip, cells)):
                    yield _Record(line, cells)
                line += len(taken)
                taken.clear()
            return
        except csv.Error:
            if delimiter in ("\t", _ONE_COLUMN):  # such files are often written with no quoting
                yield _Record(line, taken[0].rstrip("\r\n").split(delimiter))
            else:
                yield _Record(line, [], 'the quotes do not pair up; inside quotes, write " as ""')
            swallowed_until = max(swallowed_until, line + len(taken) - 1)
            line += 1
            again.extendleft(reversed(taken[1:]))
            taken.clear()


def _find_header(head: list[str], wanted: Wanted) -> tuple[str, _Record]:
    """The delimiter and record that hold the most wanted names. What is above it is a title."""
    readings = {
        delimiter: [record for record in _split(head, delimiter) if not record.fault]
        for delimiter in (*_DELIMITERS, _ONE_COLUMN)
    }
    quoted = {line for record in chain(*readings.values()) for line in record.later_lines}
    candidates = []
    for delimiter, records in readings.items():
        for index, record in enumerate(records):
            width, below = len(record.cells), records[index + 1 :]
            names = wanted.count_in(record.cells)
            if record.line in quoted or (names and _is_data(record, records)):
                continue
            if width > 1 or delimiter == _ONE_COLUMN:
                alike = sum(len(other.cells) == width for other in below)
                heads_a_table = record.filled > 1 and (2 * alike > len(below) or index == 0)
                rank = (names, heads_a_table, -record.line, width)
                candidates.append((rank, delimiter, record))
    if not candidates:
        return ",", _Record(1, [])
    _, delimiter, header = max(candidates, key=lambda candidate: candidate[0])
    return delimiter, header


def _is_data(record: _Record, records: list[_Record]) -> bool:
    """Whether it is a row of a table that began above, and holds a wanted name only by chance.

    A title can be as full as a header, so one of its cells must also look like a value: it has no
    letter, or it comes again in its column.
    """
    cells = record.cells
    alike = [other for other in records if len(other.cells) == len(cells) and other.cells != cells]
    if not any(other.line < record.line and other.filled >= record.filled for other in alike):
        return False
    return any(
        not any(map(str.isalpha, cell)) or any(other.cells[at] == cell for other in alike)
        for at, cell in enumerate(cells)
        if cell.strip()
    )
