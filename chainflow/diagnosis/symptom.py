"""Where a row's fault was noticed. The search for its origin starts here."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from chainflow.diagnosis.record import Record, Step, Work
from chainflow.events import Failure, Scored
from chainflow.values.compare import matches_gold
from chainflow.values.types import excerpt

GOLD = "gold"
"""Stands for the check, when an evaluation noticed the fault."""

_EXPECTED = re.compile(r"expected (.+), not .+")


@dataclass(frozen=True)
class Symptom:
    record: Record
    failure: Failure
    steps: tuple[str, ...]
    """The step that failed, or those that the wrong output is made from."""

    @classmethod
    def of(cls, record: Record) -> "Symptom":
        """For a row that has a failure, or was scored wrong."""
        result = record.result
        if record.miss and not result.failed:
            return cls._of_miss(record, record.miss)
        failure = max(result.failures, key=lambda failure: _gravity(record, failure))
        step = failure.step or ""
        step = step if step in record.steps else step.removesuffix(".judge")
        return cls(record, failure, (step,) if step in record.steps else ())

    @classmethod
    def _of_miss(cls, record: Record, miss: Scored) -> "Symptom":
        result, steps = record.result, record.header.outputs.get(miss.output, ())
        upstream = {step.name for step in record.lineage(steps)}
        flags = [failure for failure in result.failures if failure.step in upstream]
        message = f"expected {excerpt(miss.gold)}, not {excerpt(result.outputs[miss.output])}"
        last = max(steps, key=list(record.steps).index, default=None)
        return cls(record, flags[0] if flags else Failure(last, GOLD, None, message), steps)

    def earliest(self) -> "Symptom":
        """A scored output that was wrong already comes before a failure of a step that used it."""
        miss, result = self.record.miss, self.record.result
        if not (miss and result.failed) or (value := result.outputs.get(miss.output)) is None:
            return self
        wrong = self._of_miss(self.record, miss)
        was_used = any(step.name in wrong.steps for step in self.lineage)
        return wrong if was_used and not matches_gold(value, miss.gold) else self

    @cached_property
    def lineage(self) -> list[Step]:
        return self.record.lineage(self.steps)

    @cached_property
    def work(self) -> Work | None:
        """The attempt that the failure is about."""
        step = self.record.steps.get(self.failure.step or "")
        if step is None:
            return None
        if self.failure.check == GOLD:
            return step.works[0] if len(step.works) == 1 else None
        return self.record.work_of(self.failure)

    def spares(self, work: Work) -> bool:
        """Whether this is another item of the step than the one that failed."""
        is_of_failed_step = self.steps == (self.failure.step,) == (work.step,)
        return is_of_failed_step and self.work not in (None, work)

    @cached_property
    def span(self) -> tuple[int, int] | None:
        findings = self.work.findings("fail") if self.work else ()
        return next((f.span for f in findings if f.message == self.failure.message), None)

    @cached_property
    def expected(self) -> Any:
        """The right value, if the gold or an oracle gives it away. Otherwise None."""
        if self.record.miss:
            return self.record.miss.gold
        if stated := _EXPECTED.fullmatch(self.failure.message):
            with suppress(ValueError):  # a long value is quoted only in part
                return json.loads(stated[1])
        return None


def _gravity(record: Record, failure: Failure) -> int:
    """What ended the row comes before what only flagged it."""
    work = record.work_of(failure)
    if work is None:
        return 1
    if any(finding.check == failure.check for finding in work.findings("error")):
        return 2
    return int(work.attempt.action == "stop")
