"""Which column of a file stands for which wanted name."""

import re
from collections.abc import Collection, Container, Iterable, Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from chainflow.errors import InputError, suggest

_MOST_LISTED = 40


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """`Order ID `, `order-id` and `order_id` are one name."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", name).casefold()


class Wanted:
    """The names that a caller wants from each row."""

    def __init__(
        self, names: Collection[str], required: Collection[str], columns: Mapping[str, str]
    ) -> None:
        for name in columns.keys() - names:
            hint = suggest(name, names) or "there are none"
            raise InputError(f"--column: '{name}' is not an input that the data can set; {hint}")
        self.required = frozenset(required) | columns.keys()
        self._columns = {name: columns.get(name, name).strip() for name in names}
        self._mapped = {name for name in columns if columns[name] != name}

    def __len__(self) -> int:
        return len(self._columns)

    def has(self, name: str, columns: Iterable[str]) -> bool:
        return fold(self._columns[name]) in map(fold, columns)

    def count_in(self, cells: Iterable[str]) -> int:
        folded = set(map(fold, cells))
        return sum(fold(column) in folded for column in self._columns.values())

    def find(self, columns: Collection[str]) -> dict[str, str]:
        """The column for each name that has one. Raises ValueError if two fit equally."""
        found = {}
        for name, column in self._columns.items():
            if column in columns:
                found[name] = column
            elif fits := [other for other in columns if fold(other) == fold(column)]:
                if len(fits) > 1:
                    raise ValueError(
                        f"both '{fits[0]}' and '{fits[1]}' could be the column '{column}'; "
                        f"choose with --column {name}=COLUMN"
                    )
                found[name] = fits[0]
        return found

    def named(self, row: dict[str, Any]) -> dict[str, Any]:
        """The row under the wanted names. No column is lost: one in the way gets `input.`."""
        found = self.find(row)
        if all(name == column for name, column in found.items()) and not self._mapped:
            return row
        keys = {column: name for name, column in found.items() if name not in self._mapped}
        keys |= {name: aside(name, row) for name in self._mapped}
        added = {name: row[found[name]] for name in found if name in self._mapped}
        return {keys.get(column, column): value for column, value in row.items()} | added

    def problem(self, columns: Collection[str]) -> str | None:
        """Why a file with these columns cannot be used, if it cannot."""
        wanted = set(map(fold, self._columns.values()))
        spare = {fold(column): column for column in columns if fold(column) not in wanted}
        absent = {name: want for name, want in self._columns.items() if not self.has(name, columns)}
        listed = ", ".join(f"'{column[:60]}'" for column in list(columns)[:_MOST_LISTED])
        listed += ", ..." * (len(columns) > _MOST_LISTED)
        for name in sorted(absent, key=lambda name: name not in self.required):
            # Neither a misspelt column nor the wrong file may fall back on defaults unnoticed.
            near = get_close_matches(fold(absent[name]), spare, n=1, cutoff=0.8)
            if name in self.required or near or len(absent) == len(self):
                return (
                    f"there is no column '{absent[name]}'; the columns are: {listed or 'none'}\n"
                    f"  hint: name its column with --column {name}="
                    + (spare[near[0]] if near else "COLUMN")
                )
        return None


def aside(column: str, taken: Container[str]) -> str:
    """A free name for a column that is in an input's way."""
    while column in taken:
        column = f"input.{column}"
    return column
