"""Where a row's fault was noticed. The search for its origin starts here."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from chainflow.diagnosis.record import Record, Step, Work
from chainflow.events import Failure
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
        result, miss = record.result, record.miss
        if miss and result.status in ("ok", "flagged"):
            steps = record.header.outputs.get(miss.output, ())
            upstream = {step.name for step in record.lineage(steps)}
            flags = [failure for failure in result.failures if failure.step in upstream]
            message = f"expected {excerpt(miss.gold)}, not {excerpt(result.outputs[miss.output])}"
            last = max(steps, key=list(record.steps).index, default=None)
            return cls(record, flags[0] if flags else Failure(last, GOLD, None, message), steps)
        failure = max(result.failures, key=lambda failure: _gravity(record, failure))
        step = failure.step or ""
        step = step if step in record.steps else step.removesuffix(".judge")
        return cls(record, failure, (step,) if step in record.steps else ())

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
        return next((work for work in step.works if _holds(work, self.failure)), None)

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


def _holds(work: Work, failure: Failure) -> bool:
    failed = (finding.check for finding in work.findings("fail", "error"))
    return failure.item in (None, work.item) and failure.check in failed


def _gravity(record: Record, failure: Failure) -> int:
    """What ended the row comes before what only flagged it."""
    step = record.steps.get(failure.step or "")
    works = [work for work in step.works if _holds(work, failure)] if step else []
    if not works:
        return 2
    if works[0].findings("error"):
        return 3 if failure.message in (f.message for f in works[0].findings("error")) else 1
    return int(works[0].attempt.action == "stop")
