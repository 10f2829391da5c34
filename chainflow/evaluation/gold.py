"""Which output is scored, how its gold values are read, and when an answer is right."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from chainflow.errors import InputError, suggest
from chainflow.plan import Plan
from chainflow.values.exact import to_plain
from chainflow.values.types import Choice, ListOf, Nullable, Number, Record, ValueType


@dataclass(frozen=True)
class Target:
    """The output that is compared with the gold column."""

    output: str
    type: ValueType
    """The type of the gold values. A plain `ValueType` if the pipeline does not declare one."""
    step: str | None
    """The step whose value alone gives the output, so that its drafts can be scored too."""

    @classmethod
    def find(cls, plan: Plan, column: str, output: str | None) -> Self:
        names = list(plan.outputs)
        if output is None and column not in names and len(names) > 1:
            raise InputError(
                f"{plan.name} has several outputs ({', '.join(names)}); "
                f"say which to score, as in --gold {column}={names[0]}"
            )
        output = output or (column if column in names else names[0])
        if output not in names:
            raise InputError(f"{plan.name} has no output '{output}'; {suggest(output, names)}")
        expression, reads = plan.outputs[output]
        step = next(iter(reads.values), "")
        is_own = expression.names == {step} and not plan.nodes[step].step.for_each
        kind = _declared_type(plan, expression.source.strip().split(".")) or ValueType()
        # If 2.5 is right, a pipeline that can only say whole numbers is wrong, not the data.
        return cls(output, Number() if isinstance(kind, Number) else kind, step if is_own else None)

    def read(self, cell: Any) -> Any:
        """The gold value in a cell. Raises ValueError if there is none that can be scored."""
        cell = to_plain(cell)
        if cell is None or (isinstance(cell, str) and not cell.strip()):
            if isinstance(self.type, Nullable):
                return None
            raise ValueError("it is empty")
        return cell if self.lacks(cell) else self.type.accept(cell)

    @property
    def is_label(self) -> bool:
        return isinstance(self.type.core, Choice) or "enum" in self.type.core.json_schema()

    def lacks(self, gold: Any) -> bool:
        """Whether this is a label that the pipeline cannot give. Such a row counts as wrong."""
        if "enum" not in self.type.core.json_schema() or not isinstance(gold, str):
            return False
        try:
            self.type.core.accept(gold)
        except ValueError:
            return True
        return False


def _declared_type(plan: Plan, path: list[str]) -> ValueType | None:
    """The type of `step` or `step.field`. None for any other expression."""
    node = plan.nodes.get(path[0])
    if node is None or node.type is None:
        return None
    kind: ValueType | None = ListOf(node.type) if node.step.for_each else node.type
    for field in path[1:]:
        fields: Mapping[str, ValueType] = kind.fields if isinstance(kind, Record) else {}
        kind = fields.get(field)
    return kind
