"""The rows of an evaluation: from a file, a bundled set, the arithmetic generator or a list.

They are read once and kept, so that every variant meets the very same rows.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from chainflow import bundled
from chainflow.data import open_data
from chainflow.data.columns import Wanted, fold
from chainflow.errors import InputError
from chainflow.evaluation.arithmetic import MAX_DEPTH, arithmetic_problems
from chainflow.plan import Plan
from chainflow.values.types import ValueType

DataSource = str | os.PathLike[str] | Iterable[Mapping[str, Any]]

GENERATED_ROWS = 100

_BUNDLED = {"word_problems": bundled.FOLDER / "data" / "word_problems.jsonl"}
_ARITHMETIC = re.compile(r"arithmetic:(\d{1,9})(?::(\d{1,18}))?")


class Case(NamedTuple):
    """One row, with its gold cell taken out."""

    row: int
    inputs: dict[str, Any] | InputError
    gold: Any


@dataclass(frozen=True)
class Dataset:
    source: DataSource
    gold: str
    columns: Mapping[str, str]
    limit: int | None
    decimal: str | None
    sample: int | None

    @property
    def name(self) -> str:
        if not isinstance(self.source, str | os.PathLike):
            return "the data"
        return "standard input" if self.source == "-" else os.fspath(self.source)

    def steers(self, plan: Plan) -> bool:
        """Whether an input of the pipeline is fed from the gold column."""
        feeds = {name: self.columns.get(name, name) for name in plan.inputs}
        gold = self.gold if self.gold in feeds else self.columns.get(self.gold, self.gold)
        return fold(gold) in map(fold, feeds.values())

    def read(self, plans: Sequence[Plan], gold_type: ValueType) -> list[Case]:
        """Raises InputError if the rows cannot serve every plan."""
        if self.limit is not None and self.sample is not None:
            raise InputError("give a limit or a sample, not both")
        types = {name: given.type for plan in plans for name, given in plan.inputs.items()}
        required = {name for plan in plans for name in plan.required_inputs}
        key, columns = self.gold, dict(self.columns)
        if fold(key) in map(fold, types):  # the input keeps its name, and the gold gets a copy
            key, columns["<gold>"] = "<gold>", self.gold
        rows = self._rows(types | {key: gold_type}, required | {key}, columns)
        if not rows:
            raise InputError(f"{self.name} has no rows")
        if isinstance(rows[0], InputError) and all(isinstance(r, InputError) for r in rows):
            raise rows[0]
        cases = [
            Case(number, row, row.pop(key, None) if isinstance(row, dict) else None)
            for number, row in enumerate(rows)
        ]
        self._check_inputs_are_fed(plans, [row for row in rows if isinstance(row, dict)])
        return cases if self.sample is None else _sampled(cases, self.sample)

    def _rows(
        self, types: dict[str, ValueType], required: set[str], columns: dict[str, str]
    ) -> list[dict[str, Any] | InputError]:
        source, limit = self.source, self.limit
        if isinstance(source, str) and not Path(source).is_file():
            if source.partition(":")[0] == "arithmetic":
                source, limit = _generated(source), self._rows_to_generate()
            else:
                source = _BUNDLED.get(source, source)
        if isinstance(source, str | os.PathLike):
            options: dict[str, Any] = {"columns": columns, "limit": limit, "decimal": self.decimal}
            return list(open_data(os.fspath(source), types, required=required, **options))
        rows, wanted = list(islice(source, limit)), Wanted(types, required, columns)
        if not all(isinstance(row, Mapping) for row in rows):
            raise InputError("the data is a file's name, or a list of mappings")
        if rows and (problem := wanted.problem(dict.fromkeys(key for row in rows for key in row))):
            raise InputError(f"{self.name}: {problem}")
        return [wanted.named(dict(row)) for row in rows]

    def _rows_to_generate(self) -> int:
        return (self.sample or GENERATED_ROWS) if self.limit is None else self.limit

    def _check_inputs_are_fed(self, plans: Sequence[Plan], rows: list[dict[str, Any]]) -> None:
        """Or a pipeline whose inputs all have defaults would answer one question in every row."""
        filled = {name: None for row in rows for name, cell in row.items() if cell is not None}
        for plan in plans:
            if plan.inputs and filled.keys().isdisjoint(plan.inputs):
                name, others = next(iter(plan.inputs)), ", ".join(map(repr, islice(filled, 40)))
                raise InputError(
                    f"{self.name}: no column feeds {plan.name}'s input '{name}'; "
                    f"the columns beside the gold are: {others or 'none'}\n"
                    f"  hint: name its column with --column {name}=COLUMN"
                )


def _sampled(cases: list[Case], count: int) -> list[Case]:
    """In their order, and the same ones every time, so that two evaluations can be compared."""
    if count < 1:
        raise InputError(f"sample must be at least 1, not {count}")
    return sorted(Random(0).sample(cases, min(count, len(cases))), key=lambda case: case.row)


def _generated(name: str) -> Iterable[dict[str, Any]]:
    match = _ARITHMETIC.fullmatch(name)
    if not (match and 1 <= int(match[1]) <= MAX_DEPTH):
        form = f"arithmetic:DEPTH or arithmetic:DEPTH:SEED, with a depth from 1 to {MAX_DEPTH}"
        raise InputError(f"'{name}' is no file; for generated problems, write {form}")
    return arithmetic_problems(int(match[1]), int(match[2] or 0))
