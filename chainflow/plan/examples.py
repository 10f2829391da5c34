"""A step's examples, read and rendered through its template once, at load."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from chainflow.errors import HintError
from chainflow.plan.graph import Node, Shot
from chainflow.plan.references import Names
from chainflow.spec.document import Where
from chainflow.spec.folder import Folder
from chainflow.spec.models import Examples
from chainflow.templates import Absent, EvaluationError, SkipError, Template
from chainflow.values.exact import to_text
from chainflow.values.types import Choice, Nullable, ValueType, excerpt

_BLANKS = {"feedback": "", "sample": 0, "previous": Absent()}
_MOST_REPORTED = 3
_SOUND_FALSE = ("false", "0", "null", "[]")


def blanks(provided: Collection[str], node: Node) -> dict[str, Any]:
    """What the names that the executor provides are in an example."""
    values = _BLANKS | {"format": node.format}
    return {name: value for name, value in values.items() if name in provided}


@dataclass
class ExampleReader:
    examples: Examples
    template: Template
    reply_type: ValueType | None
    """None if a reply is free working."""
    provided: dict[str, Any]
    names: Names
    where: Where

    def shots(self, folder: Folder) -> tuple[Shot, ...]:
        settings, report = self.examples, self.names.document.report
        is_table = isinstance(settings.source, str)
        try:
            rows = self._table(folder) if is_table else settings.source
        except HintError as error:
            report(self.where, str(error), error.hint)
            return ()
        if settings.n is not None and settings.n > len(rows):
            report(self.where, f"n is {settings.n}, but there are {len(rows)}", at_key=True)
        if settings.pick == "similar" and settings.n is None:
            report(self.where, "`pick: similar` needs `n`, the number to pick for each row")
        shots: list[Shot] = []
        for index, row in enumerate(rows):
            place, title = (*self.where, index), f"example {index + 1}"
            wanted = [*sorted(self.template.required - self.provided.keys()), settings.reply]
            if missing := [name for name in wanted if name not in row]:
                hint = f"each example holds: {', '.join(wanted)}"
                report(place, f"{title} has no '{missing[0]}'", hint)
            else:
                try:
                    shots.append(self._of_cells(row) if is_table else self._of_text(row))
                except (ValueError, EvaluationError, SkipError) as error:
                    report(place, f"{title}: {error}")
            if index + 1 - len(shots) == _MOST_REPORTED:
                break
        return tuple(shots)

    def _table(self, folder: Folder) -> list[dict[str, Any]]:
        required = (self._types().keys() - self.names.defaults.keys()) | {self.examples.reply}
        types = {self.examples.reply: self.reply_type or ValueType(), **self._types()}
        if rows := folder.rows(self.examples.source, types, required):
            return rows
        raise HintError(f"{self.examples.source} has no rows")

    def _types(self) -> dict[str, ValueType]:
        variables = sorted(self.template.required - self.provided.keys())
        return {name: self.names.type_of(name) or ValueType() for name in variables}

    def _of_text(self, example: dict[str, Any]) -> Shot:
        return Shot(self.template.render(self.provided | example), self._reply(example))

    def _of_cells(self, row: dict[str, Any]) -> Shot:
        """A table's row is data: it is typed as inputs are, and can spell no control token."""
        scope, defaults, reply = dict(self.provided), self.names.defaults, self.examples.reply
        for name, kind in self._types().items():
            is_left_out = row[name] is None and name in defaults
            try:
                scope[name] = defaults[name] if is_left_out else kind.accept(row[name])
            except ValueError as error:
                raise ValueError(f"'{name}': {error}") from None
            self._refuse_doubtful_condition(name, scope[name])
        if not to_text(row[reply] if row[reply] is not None else "").strip():
            if not isinstance(self.reply_type, Nullable):
                raise ValueError(f"its '{reply}' is empty")
            row = row | {reply: "null"}
        pieces = tuple(self.template.pieces(scope))
        return Shot("".join(text for text, _ in pieces), self._reply(row), pieces)

    def _refuse_doubtful_condition(self, name: str, cell: Any) -> None:
        is_untyped_test = (name,) in self.template.conditions and not self.names.type_of(name)
        if is_untyped_test and isinstance(cell, str) and cell.strip().lower() in _SOUND_FALSE:
            raise ValueError(
                f"'{name}' is the text {excerpt(cell)}, which counts as true; "
                "give that step an `output` type"
            )

    def _reply(self, example: dict[str, Any]) -> str:
        reply = to_text(example[self.examples.reply]).strip()
        if self.reply_type and isinstance(self.reply_type.core, Choice):
            try:
                self.reply_type.read(reply, reasoning=False)
            except ValueError:
                raise ValueError(f"the step's output cannot be {excerpt(reply)}") from None
        return reply
