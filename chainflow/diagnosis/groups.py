"""A run's diagnoses by origin. Memory grows with the number of steps, not of rows."""

from collections import Counter
from dataclasses import dataclass, field
from textwrap import indent

from chainflow.diagnosis.report import Diagnosis

ROWS_NAMED = 8


@dataclass
class Group:
    """The rows whose fault began at one step, or with None, those for which none was named."""

    step: str | None
    count: int = 0
    rows: list[int] = field(default_factory=list)
    """The first few."""
    _advice: Counter[str] = field(default_factory=Counter)
    _examples: dict[str, Diagnosis] = field(default_factory=dict)

    def add(self, diagnosis: Diagnosis) -> None:
        self.count += 1
        if len(self.rows) < ROWS_NAMED:
            self.rows.append(diagnosis.row)
        self._advice[diagnosis.origin.advice] += 1
        self._examples.setdefault(diagnosis.origin.advice, diagnosis)

    @property
    def advice(self) -> str:
        """The check that would have caught the most of these rows sooner."""
        return self._advice.most_common(1)[0][0]

    @property
    def example(self) -> Diagnosis:
        """The first row that the advice fits."""
        return self._examples[self.advice]

    def __str__(self) -> str:
        rows = ", ".join(map(str, self.rows)) + (", ..." if self.count > len(self.rows) else "")
        title = f"{self.step or 'not decided'}: {self.count} row{'s' * (self.count > 1)} ({rows})"
        return f"{title}\n{indent(str(self.example), '  ')}"


class Groups:
    """Give it each diagnosis as it is made."""

    def __init__(self) -> None:
        self._groups: dict[str | None, Group] = {}

    def add(self, diagnosis: Diagnosis) -> None:
        step = diagnosis.origin.step
        self._groups.setdefault(step, Group(step)).add(diagnosis)

    def worst_first(self) -> list[Group]:
        return sorted(self._groups.values(), key=lambda group: (-group.count, group.step is None))

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.worst_first()))
